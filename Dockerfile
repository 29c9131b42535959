FROM python:3.14-slim-trixie

# Self-training needs torch. Point this at PyTorch's index of CPU builds for an image several GB smaller.
ARG TORCH_INDEX=""

ENV PATH=/opt/herdsight/venv/bin:$PATH \
    HERDSIGHT_CACHE=/opt/herdsight/models \
    HF_HUB_CACHE=/opt/herdsight/models/hub \
    PYTHONUNBUFFERED=1

COPY pyproject.toml README.md LICENSE /opt/herdsight/source/
COPY services /opt/herdsight/source/services
# TrackEval brings OpenCV's desktop build, which overwrites the headless one and needs a display's libraries.
RUN python -m venv /opt/herdsight/venv \
    && pip install --no-cache-dir ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch torchvision \
    && pip install --no-cache-dir '/opt/herdsight/source[train]' \
    && pip install --no-cache-dir --no-deps --force-reinstall opencv-python-headless

# The default models, and the weights that self-training starts from, stay in the image, so no pod needs the internet.
RUN HF_HOME=/tmp/hub herdsight models --out /tmp/repository \
    && rm -rf /tmp/hub /tmp/repository "$HF_HUB_CACHE"/models--facebook--* \
    && chmod -R a+rX /opt/herdsight/models \
    && useradd --uid 10001 --home-dir /tmp herdsight

ENV HF_HUB_OFFLINE=1
USER 10001
ENTRYPOINT ["herdsight"]
CMD ["--help"]
