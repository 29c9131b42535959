"""Stored rows as HerdService's messages."""

from typing import Any

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp
from sqlalchemy import Row

from herdsight.gateway.naming import identity_of
from herdsight.messages import to_timestamp
from herdsight.store.animals import display_name
from herdsight.v1 import herd_pb2 as pb
from herdsight.v1.common_pb2 import Box


def when(seconds: float | None) -> Timestamp | None:
    return None if seconds is None else to_timestamp(seconds)


def animal_of(row: Row[Any]) -> pb.Animal:
    return pb.Animal(
        number=row.number,
        name=display_name(row.number, row.name, row.tag),
        tag=row.tag,
        join_time=when(row.join_time),
        leave_time=when(row.leave_time),
        last_seen_time=when(row.last_seen_time),
    )


def tracklet_of(row: Row[Any]) -> pb.Tracklet:
    left, top, right, bottom = np.frombuffer(row.ends, "<f4")[:4].tolist()
    return pb.Tracklet(
        id=row.id,
        camera=row.camera,
        start_time=when(row.start_time),
        end_time=when(row.end_time),
        identity=identity_of(row),
        corrected=row.corrected,
        source=row.source,
        source_seconds=row.source_seconds,
        first_box=Box(left=left, top=top, right=right, bottom=bottom),
    )


def correction_of(row: Row[Any]) -> pb.Correction:
    return pb.Correction(id=row.id, create_time=when(row.receive_time), description=row.description, undone=row.undone)
