"""The settings that a herd's history is derived with.

They are stored, so that gateways agree during a rolling update, and a command without --config redraws no zone.
"""

from typing import Any

from sqlalchemy import BigInteger, Connection, cast, func, select, update

from herdsight.behaviour.days import HOUR
from herdsight.settings import CameraSettings, HerdSettings, Settings
from herdsight.store import herds
from herdsight.store.database import upsert
from herdsight.store.history_schema import histories, hours
from herdsight.store.schema import tracklets

CAMERA_FIELDS = {"moving", "position", "zones", "lines", "floor", "lens"}
HERD_FIELDS = {"time_zone", "bouts", "warnings"}


def load(db: Connection, herd: str) -> Settings:
    return Settings.model_validate(db.scalar(select(histories.c.settings).where(histories.c.herd == herd)))


def adopt(db: Connection, herd: str, settings: Settings) -> None:
    """Take what the settings say of the herd and of cameras, and keep what they do not mention."""
    herds.lock(db, herd)
    old = load(db, herd)
    mentioned = herd in settings.herds or settings.herd(herd) != HerdSettings()
    rules, old_rules = (settings if mentioned else old).herd(herd), old.herd(herd)
    cameras = {name: essence(camera) for name, camera in (old.cameras | settings.cameras).items()}
    document = {"herds": {herd: rules.model_dump(mode="json", include=HERD_FIELDS)}, "cameras": cameras}
    upsert(db, histories, [{"herd": herd, "settings": document}], ["settings"])

    changed = [name for name, camera in cameras.items() if camera != essence(old.camera(name))]
    everything = (rules.time_zone, rules.bouts) != (old_rules.time_zone, old_rules.bouts)
    if changed or everything:
        spans = select(tracklets.c.animal, func.min(tracklets.c.start_time), func.max(tracklets.c.end_time))
        spans = spans.where(tracklets.c.herd == herd)
        spans = spans if everything else spans.where(tracklets.c.camera.in_(changed))
        spans = spans.group_by(tracklets.c.animal, cast(tracklets.c.start_time / (24 * HOUR), BigInteger))
        herds.mark_stale(db, herd, [(animal, start, end) for animal, start, end in db.execute(spans)])
    if rules.warnings != old_rules.warnings:
        first = select(func.min(hours.c.start_time)).where(hours.c.herd == herd).scalar_subquery()
        db.execute(update(histories).where(histories.c.herd == herd).values(warn_from=first))


def essence(camera: CameraSettings) -> dict[str, Any]:
    return camera.model_dump(mode="json", include=CAMERA_FIELDS, exclude_none=True)
