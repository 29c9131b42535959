"""A gateway inside a command's own process, on a private socket."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from herdsight import background
from herdsight.gateway import adaptation
from herdsight.gateway.context import Gateway
from herdsight.gateway.history import Historian
from herdsight.gateway.hosts import Wiring, gateway_host, open_gateway
from herdsight.inference.defaults import default_path
from herdsight.inference.model import Model
from herdsight.serving.server import serving
from herdsight.settings import Settings
from herdsight.store import crops, herds, history_settings
from herdsight.store.database import FILE, state_url
from herdsight.store.evidence import during


class LocalGateway:
    def __init__(self, gateway: Gateway, address: str, wiring: Wiring) -> None:
        self.gateway, self.address, self._wiring = gateway, address, wiring

    def prepare(self, herd: str, camera: str, *, detects: bool, embeds: bool) -> None:
        """Get the models ready, so that a failure to do so is reported before any frame is."""
        gateway, store = self.gateway, self.gateway.store
        with store.writing() as db:  # now, so that a run that is interrupted leaves its zones with its footage
            present, known = herds.lock(db, herd, create=True).embedder, crops.model_ids(db, herd)
            history_settings.adopt(db, herd, gateway.settings)
        if detects:
            name = gateway.settings.camera(camera).model or ""
            if not name and not self._wiring.detector:
                default_path("detector")
            background.run(gateway.detectors.describe(name))
        if not embeds:
            return
        if not self._wiring.embedder:
            if present not in known:
                default_path("embedder")
            return
        # A herd that has learnt from this model keeps what it has learnt.
        model = Model.load(self._wiring.embedder, "embedder")
        if model.info.id not in known:
            with store.writing() as db:
                crops.save_model(
                    db, herd, model.info.id, model.content, adaptation.weights_beside(self._wiring.embedder), False
                )
        with store.reading() as db:
            base = crops.base_model(db, herd)
        if model.info.id not in known or base != model.info.id:
            background.run(gateway.embedders.switch(herd, model.info.id))

    def tidy(self, herd: str) -> None:
        with self.gateway.store.writing() as db:
            crops.thin(db, herd)

    def learn(self, herd: str, camera: str, start: float, end: float) -> None:
        """Learn from a camera's footage between two times if that can help, and name its tracklets again."""
        adaptation.adapt_if_useful(self.gateway, herd, during(herd, camera, start, end))


@contextmanager
def local_gateway(
    state: Path, settings: Settings, *, fresh: bool = False, detector: Path | None = None, embedder: Path | None = None
) -> Iterator[LocalGateway]:
    """With `fresh`, a herd that is in `state` is put aside."""
    for path, kind in ((detector, "detector"), (embedder, "embedder")):
        if path:
            Model.load(path, kind)  # type: ignore[arg-type]
    if fresh and (state / FILE).exists():
        aside = state.with_name(f"{state.name}.previous")
        shutil.rmtree(aside, ignore_errors=True)
        state.rename(aside)
    if detector:  # the command line outranks the settings file
        cameras = {name: camera.model_copy(update={"model": None}) for name, camera in settings.cameras.items()}
        settings = settings.model_copy(update={"cameras": cameras})
    wiring = Wiring(detector=detector, embedder=embedder)
    with (
        tempfile.TemporaryDirectory(prefix="herdsight-") as folder,
        background.entered(open_gateway(state_url(state), wiring, settings)) as gateway,
        background.entered(
            serving(gateway_host(gateway, Historian(gateway, expiring=False)), address := f"unix:{folder}/gateway")
        ),
    ):
        yield LocalGateway(gateway, address, wiring)
