"""What gateways tell each other about cameras. Times are by the gateways' clocks."""

from sqlalchemy import Column, Double, Table, Text

from herdsight.store.schema import key, metadata, needed

camera_statuses = Table(
    "camera_statuses",
    metadata,
    key("herd"),
    key("camera"),
    needed("gateway"),
    needed("open_until", Double, 0.0),  # moved on while a stream is open, so that a dead gateway's lapses
    Column("frame_time", Double),
    Column("skew", Double),
    Column("drop_time", Double),
    Column("error_reason", Text),
    Column("error", Text),
    Column("error_time", Double),
)
