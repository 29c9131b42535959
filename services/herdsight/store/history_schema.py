"""The tables that are derived from paths. Animal 0 stands for the tracklets that have none."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Table

from herdsight.behaviour.timeline import TOTALS
from herdsight.store.schema import key, metadata, needed, serial, tracklets

__all__ = ["bouts", "histories", "hours", "metadata", "passages", "warnings"]

Index(None, tracklets.c.herd, tracklets.c.receive_time)  # for retention

histories = Table(
    "histories",
    metadata,
    key("herd"),
    needed("settings", JSON),  # those that the herd's history is derived with, whichever gateway does it
    Column("warn_from", Double),  # warnings are up to date until this time
    needed("expired_event", BigInteger, 0),  # the id of the last event that retention removed
)

# One animal's hour, by UTC. Whole hours are summed in SQL, and the two at a period's ends are cut from their timelines.
hours = Table(
    "hours",
    metadata,
    key("herd"),
    key("start_time", Double),
    key("animal", Integer),
    needed("receive_time", Double),
    *(needed(name, Double) for name in TOTALS),
    needed("timeline", LargeBinary),
    Column("frozen", LargeBinary),  # the spans whose paths have expired, which cannot be derived again
    Index(None, "herd", "receive_time"),
)

bouts = Table(
    "bouts",
    metadata,
    serial(),
    needed("herd"),
    needed("animal", Integer),
    needed("activity", Integer),
    needed("start_time", Double),
    needed("end_time", Double),
    Column("change_time", Double),  # by the wall clock, until its event has gone out
    Index(None, "herd", "start_time"),
    Index(None, "herd", "animal", "start_time"),
    Index(None, "herd", "change_time"),
    sqlite_autoincrement=True,
)

passages = Table(
    "passages",
    metadata,
    serial(),
    needed("herd"),
    needed("animal", Integer),
    needed("camera"),
    needed("line"),
    needed("inward", Boolean),
    needed("time", Double),
    Index(None, "herd", "time"),
    sqlite_autoincrement=True,
)

warnings = Table(
    "warnings",
    metadata,
    serial(),
    needed("herd"),
    needed("animal", Integer),
    needed("kind", Integer),
    needed("start_time", Double),
    Column("end_time", Double),
    needed("seconds", Double),
    needed("usual_seconds", Double),
    needed("receive_time", Double),
    Index(None, "herd", "start_time"),
    sqlite_autoincrement=True,
)
