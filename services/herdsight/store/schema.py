"""The herd database's tables. Times are seconds since 1970, in capture time unless they are named `receive_time`.

A change here needs a migration in migrations/versions; a test compares the two.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# A tracklet's id is its stream's id × STREAM_SPAN + its number. Pieces that people cut off count from CUT_NUMBERS.
STREAM_SPAN = 1_000_000_000
CUT_NUMBERS = 900_000_000


def serial() -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def needed(name: str, kind: Any = Text, default: Any = None) -> Column[Any]:
    return Column(name, kind, nullable=False, default=default)


herds = Table(
    "herds",
    metadata,
    key("name"),
    Column("size", Integer),
    needed("version", BigInteger, 0),  # rises with each change of who is who
    needed("last_animal", Integer, 0),
    Column("embedder", Text),
    needed("threshold", Double, 0.5),  # the embedder's
    needed("embedder_pinned", Boolean, False),
    Column("adapt_time", Double),  # when self-training last began, by the wall clock
)

models = Table(
    "models",
    metadata,
    key("herd"),
    key("id"),
    needed("receive_time", Double),
    needed("adapted", Boolean),  # by self-training, not given by a person
    needed("content", LargeBinary),
    Column("weights", LargeBinary),
)

animals = Table(
    "animals",
    metadata,
    key("herd"),
    key("number", Integer),
    needed("name", Text, ""),
    needed("join_time", Double),
    Column("leave_time", Double),
    Column("founder", BigInteger),  # the tracklet that it was made for
    Column("merged_into", Integer),
    needed("vouched", Boolean, False),  # a person named, tagged or enrolled it, so the machine never removes it
)

tags = Table(
    "tags",
    metadata,
    serial(),
    needed("herd"),
    needed("tag"),
    needed("animal", Integer),
    needed("start_time", Double),
    Column("end_time", Double),
    Index(None, "herd", "animal"),
    Index(None, "herd", "tag"),
    sqlite_autoincrement=True,
)

# A recent picture from each camera.
views = Table(
    "views",
    metadata,
    key("herd"),
    key("camera"),
    needed("time", Double),
    needed("width", Integer),  # of the source frame, which the picture may be smaller than
    needed("height", Integer),
    needed("jpeg", LargeBinary),
)

streams = Table(
    "streams",
    metadata,
    serial(),
    needed("herd"),
    needed("camera"),
    needed("name"),  # the client's stream id
    needed("epoch", BigInteger),
    needed("backfill", Boolean),
    needed("superseded", Boolean, False),
    needed("source"),
    Column("source_start_time", Double),
    needed("fingerprint"),  # of an undated recording
    needed("shift", Double),  # what is added to an undated recording's times
    needed("committed", BigInteger, 0),
    needed("last_cut", Integer, 0),
    Column("checkpoint", LargeBinary),  # the tracker's
    Column("clock", JSON),  # see gateway.clock
    needed("cursor", BigInteger),  # the events up to this one have reached the client
    needed("detector", Text, ""),  # the ids of the models that it used last
    needed("posture_model", Text, ""),
    needed("receive_time", Double),
    UniqueConstraint("herd", "camera", "name"),
    sqlite_autoincrement=True,
)

# When a camera delivered frames, from the first to the last of each unbroken run.
coverage = Table(
    "coverage",
    metadata,
    key("stream", BigInteger),
    key("start_time", Double),
    needed("end_time", Double),
    needed("alive", Boolean),  # not black or frozen
    needed("herd"),
    needed("camera"),
    needed("receive_time", Double),
    Index(None, "herd", "camera", "end_time"),
)

tracklets = Table(
    "tracklets",
    metadata,
    key("id", BigInteger),
    needed("herd"),
    needed("camera"),
    needed("start_time", Double),
    needed("end_time", Double),
    needed("receive_time", Double),
    needed("box_count", Integer),
    needed("ends", LargeBinary),  # its first and last boxes: 8 × float32
    needed("open", Boolean),
    needed("predecessor", BigInteger, 0),
    needed("margin", Double, 0.0),
    Column("look", LargeBinary),  # the mean embedding of its crops: float16
    needed("crop_count", Integer, 0),  # how many went into that
    Column("animal", Integer),
    Column("guess", Integer),  # the likeliest animal, also where that is too doubtful to report
    needed("confidence", Double, 0.0),
    Column("hint", Integer),  # the animal that a tag read or the detector's class says it is
    needed("corrected", Boolean, False),
    needed("settled", Boolean, False),  # past the window in which live assignment revises it
    needed("exemplar", Boolean, False),  # in its animal's gallery
    Index(None, "herd", "camera", "end_time"),
    Index(None, "herd", "animal", "end_time"),
    Index(None, "herd", "guess", "camera", "end_time"),
    Index(None, "herd", "settled", "camera"),
    Index(None, "herd", "exemplar"),
)

# A tracklet's boxes, about two a second, in chunks. See store.paths.
paths = Table(
    "paths",
    metadata,
    key("tracklet", BigInteger),
    key("start_time", Double),
    needed("end_time", Double),
    needed("herd"),
    needed("camera"),
    needed("receive_time", Double),
    needed("samples", LargeBinary),
    needed("labels", JSON),
    Index(None, "herd", "camera", "end_time"),
)

# A crop belongs to a tracklet or, as a photo that a person enrolled, to an animal.
crops = Table(
    "crops",
    metadata,
    serial(),
    needed("herd"),
    Column("tracklet", BigInteger),
    Column("animal", Integer),
    needed("time", Double),
    needed("embedder"),
    needed("embedding", LargeBinary),  # float16
    needed("jpeg", LargeBinary),
    Index(None, "tracklet"),
    Index(None, "herd", "animal"),
    Index(None, "herd", "embedder"),
    sqlite_autoincrement=True,
)

reads = Table(
    "reads",
    metadata,
    key("herd"),
    key("camera"),
    key("time", Double),
    key("tag"),
    needed("x", Double),
    needed("y", Double),
    needed("waiting", Boolean, True),  # for the frames of its time
    Index(None, "herd", "waiting"),
)

corrections = Table(
    "corrections",
    metadata,
    serial(),
    needed("herd"),
    needed("receive_time", Double),
    needed("description"),
    Column("request_id", Text),
    needed("undone", Boolean, False),
    needed("subject", BigInteger),  # the animal or tracklet with which a repeated request is answered
    needed("journal", JSON),  # see store.journal
    UniqueConstraint("herd", "request_id"),
    sqlite_autoincrement=True,
)

# A herd's events are written under its lock, so their ids rise in the order of commits and serve as a cursor.
events = Table(
    "events",
    metadata,
    serial(),
    needed("herd"),
    needed("kind"),
    needed("time", Double),
    needed("receive_time", Double),
    needed("content", JSON),
    Index(None, "herd", "id"),
    sqlite_autoincrement=True,
)

# Spans of time whose bouts and totals must be derived again. No animal means the unassigned tracklets.
stale = Table(
    "stale",
    metadata,
    serial(),
    needed("herd"),
    Column("animal", Integer),
    needed("start_time", Double),
    needed("end_time", Double),
    Index(None, "herd", "id"),
    sqlite_autoincrement=True,
)
