PYTHON ?= python$(file <.python-version)
OUT ?= out
BIN := $(CURDIR)/.venv/bin
# In seconds. With more than 24 days, as some mirrors' set-ups give, httpcore2 2.19 can crash as it connects.
export HF_HUB_ETAG_TIMEOUT := 600

.PHONY: install run test test-cluster lint protos tools peers

install: .venv/installed

# TrackEval brings OpenCV's desktop build, which overwrites the headless one and needs a display's libraries.
.venv/installed: pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --upgrade pip
	$(BIN)/pip install --quiet --no-compile --editable '.[train]' --group dev
	$(BIN)/pip install --quiet --no-deps --force-reinstall opencv-python-headless
	touch $@

run: install
ifdef VIDEO
	$(BIN)/herdsight track "$(VIDEO)" --out "$(OUT)"
else
	@PATH="$(BIN):$$PATH" scripts/demo "$(OUT)/simulated-pen"
endif

tools: .tools/installed

.tools/installed: scripts/install-tools
	scripts/install-tools
	touch $@

# BoxMOT ends at Python 3.13.
peers:
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools/peers --channel conda-forge python=3.13 pip
	.tools/peers/bin/pip install --quiet --requirement loadtest/peers/requirements.txt

test: install tools
	$(BIN)/pytest

test-cluster: install tools
	scripts/with-cluster $(BIN)/pytest tests/cluster

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

protos:
	PATH="$(BIN):$$PATH" scripts/generate-stubs "$(CURDIR)/services"
