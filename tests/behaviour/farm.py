"""A gateway whose store a test fills with scripted tracklets, and reads over gRPC."""

import itertools
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime

import numpy as np
from sqlalchemy import insert

from herdsight import background
from herdsight.behaviour.days import HOUR
from herdsight.behaviour.spans import grid
from herdsight.behaviour.timeline import BOUTS, clip, when
from herdsight.gateway.history import Historian
from herdsight.gateway.hosts import Wiring, gateway_host, open_gateway
from herdsight.messages import to_timestamp
from herdsight.report.reader import Reader
from herdsight.serving.channels import connect_sync
from herdsight.serving.server import serving
from herdsight.settings import Settings
from herdsight.store import animals, herds, history_hours, history_schema, paths, schema, streams
from herdsight.v1.herd_pb2_grpc import HerdServiceStub
from herdsight.v1.history_pb2 import Period, WatchEventsRequest
from herdsight.v1.history_pb2_grpc import HistoryServiceStub

HERD = "default"
MIDNIGHT = datetime(2024, 5, 6, tzinfo=UTC).timestamp()
NOON = MIDNIGHT + 12 * HOUR
TROUGH = {"kind": "feed", "polygon": [[0, 0], [600, 0], [600, 100], [0, 100]]}
GATE = {"points": [[800, 200], [800, 600]], "inside": [900, 400]}
BARN = {"zones": {"trough": TROUGH}, "lines": {"gate": GATE}, "floor": {"pixels_per_metre": 50}}
AT_TROUGH, IN_YARD = (300, 110), (300, 400)


def period(start, end):
    return Period(start_time=to_timestamp(start), end_time=to_timestamp(end))


def boxes_at(points, count):
    """100-pixel boxes that go evenly through some points."""
    points = np.array(points, float).reshape(-1, 2)
    along = np.linspace(0, len(points) - 1, count)
    centres = np.column_stack([np.interp(along, np.arange(len(points)), axis) for axis in points.T])
    return np.hstack([centres - 50, centres + 50])


class Farm:
    def __init__(self, historian, channel, address):
        gateway = historian.gateway
        self.gateway, self.store, self.channel, self.address = gateway, gateway.store, channel, address
        self.history, self.herd = HistoryServiceStub(channel), HerdServiceStub(channel)
        self.reader, self.historian = Reader(channel, HERD), historian
        self._streams, self._numbers = {}, itertools.count(1)
        with self.store.writing() as db:
            herds.lock(db, HERD, create=True)

    def configure(self, **document):
        self.gateway.settings = Settings.model_validate(document)

    def animals(self, count):
        with self.store.writing() as db:
            numbers = [animals.add(db, HERD, MIDNIGHT) for _ in range(count)]
            db.execute(schema.animals.update().values(vouched=True))  # or one with no tracklet would be removed
            return numbers

    def _stream(self, db, camera):
        if camera not in self._streams:
            opening = streams.Opening(HERD, camera, camera, True, None, "", None, "")
            self._streams[camera] = streams.open_stream(db, opening).stream.id
        return self._streams[camera]

    def film(self, start, end, camera="barn", *, alive=True):
        with self.store.writing() as db:
            row = {"herd": HERD, "camera": camera, "receive_time": time.time(), "alive": alive}
            db.execute(
                insert(schema.coverage),
                row | {"stream": self._stream(db, camera), "start_time": start, "end_time": end},
            )

    def see(self, animal, start, end, at=IN_YARD, label="cow", posture="", camera="barn", age=0):
        """One tracklet with two samples a second, received `age` days ago. Returns its id."""
        times = np.linspace(start, end, round(2 * (end - start)) + 1)
        boxes, common = (
            boxes_at(at, len(times)),
            {"herd": HERD, "camera": camera, "receive_time": time.time() - age * 24 * HOUR},
        )
        with self.store.writing() as db:
            key = self._stream(db, camera) * schema.STREAM_SPAN + next(self._numbers)
            row = {
                "id": key,
                "start_time": start,
                "end_time": end,
                "box_count": len(times),
                "open": False,
                "settled": True,
            }
            who = {"animal": animal, "guess": animal, "confidence": 1.0, "corrected": False}
            db.execute(insert(schema.tracklets), common | row | who | {"ends": boxes[[0, -1]].astype("<f4").tobytes()})
            for first in range(0, len(times), 60):
                part = slice(first, first + 60)
                count = len(times[part])
                chunk = paths.pack(times[part], boxes[part], [label] * count, [posture] * count)
                db.execute(insert(schema.paths), common | chunk | {"tracklet": key})
            herds.mark_stale(db, HERD, [(animal, start, end)])
        return key

    def live(self, days):
        """Store simulated days, from MIDNIGHT, as they would have been derived."""
        background.run(self.historian.adopt(HERD))
        for start, end in days.working + MIDNIGHT:
            self.film(float(start), float(end))
        for animal in self.animals(days.animals):
            timeline = days.timeline(animal)
            timeline["span"] += MIDNIGHT
            own, cells = {"herd": HERD, "animal": animal}, grid(MIDNIGHT, MIDNIGHT + days.days * 24 * HOUR, HOUR)
            parts = {start: clip(timeline, cells[row : row + 1]) for row, start in enumerate(cells[:, 0].tolist())}
            hours = [
                own | {"start_time": start} | history_hours.columns(part, time.time())
                for start, part in parts.items()
                if len(part)
            ]
            spells = [
                own | {"activity": int(activity), "start_time": start, "end_time": end}
                for activity in BOUTS
                for start, end in when(timeline, activity).tolist()
            ]
            with self.store.writing() as db:
                db.execute(insert(history_schema.hours), hours)
                db.execute(insert(history_schema.bouts), spells)
        with self.store.writing() as db:
            db.execute(history_schema.histories.update().values(warn_from=MIDNIGHT))

    def budgets(self, when=None):
        """By animal, with 0 for the unassigned."""
        found = self.reader.budgets(when or Period())
        return {budget.animal.number: budget for budget in found.budgets} | {0: found.unassigned}

    def events(self, cursor, count):
        call = self.history.WatchEvents(WatchEventsRequest(cursor=cursor), timeout=60)
        try:
            return list(itertools.islice(call, 1, count + 1))
        finally:
            call.cancel()

    def bouts(self, activity, origin=NOON):
        bouts = (bout for bout in self.reader.bouts(Period()) if bout.activity == activity)
        return [
            (bout.animal.number, bout.start_time.seconds - origin, bout.end_time.seconds - origin) for bout in bouts
        ]


@contextmanager
def open_farm(database, wiring=None):
    settings = Settings.model_validate({"cameras": {"barn": BARN}})
    with (
        tempfile.TemporaryDirectory() as folder,
        background.entered(open_gateway(database, wiring or Wiring(), settings)) as gateway,
        background.entered(
            serving(gateway_host(gateway, historian := Historian(gateway)), address := f"unix:{folder}/gateway")
        ),
        connect_sync(address) as channel,
    ):
        yield Farm(historian, channel, address)
