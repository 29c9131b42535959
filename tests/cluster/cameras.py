"""Simulated cameras that stream to a release while a test disturbs it."""

import itertools
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
from scipy.optimize import linear_sum_assignment
from sqlalchemy import create_engine, func, select

from herdsight.boxes import iou
from herdsight.client import StreamStart, make_frame
from herdsight.messages import to_detections
from herdsight.simulation.pen import Pen
from herdsight.store import schema
from herdsight.v1 import gateway_pb2 as pb
from herdsight.video.images import encode_jpeg
from tests.support.processes import wait_until

ANIMALS = 10
BEGINNING = float(int(time.time()) - 7200)


class Camera:
    """Sends `rate` frames a second, whatever the simulation's own rate, until it is stopped or has sent `count`."""

    def __init__(self, herd, name="pen", *, seed=1, rate=2.0, count=None, **start):
        self.start = StreamStart(herd=herd, camera=name, stream_id=str(uuid.uuid4()), herd_size=ANIMALS, **start)
        self._pen, self._rate, self._count = Pen(3600, ANIMALS, seed), rate, count
        self.truth, self.results, self.openings = [], [], []
        self.committed, self.lost, self.ended = 0, 0, None
        self.stopping = threading.Event()

    def frames(self):
        for frame in itertools.islice(self._pen.frames(), self._count):
            if self.stopping.wait(1 / self._rate):
                return
            self.truth.append((frame.animals, frame.boxes))
            yield make_frame(frame.number, BEGINNING + frame.time, encode_jpeg(frame.image))

    def run(self, client):
        for response in client.stream(self.start, self.frames()):
            if response.HasField("started"):
                self.openings.append(response.started)
                self.lost += max(0, self.committed - response.started.committed_sequence_number)
            elif response.HasField("result"):
                self.results.append(response.result)
            elif response.HasField("commit"):
                self.committed = response.commit.sequence_number

    def wait_for_commit(self, beyond):
        wait_until(lambda: self.committed > beyond or self.ended.done(), what=f"a commit of {self.start.camera}")
        if self.ended.done():
            self.ended.result()

    def check_counted_once(self, database):
        """Every frame was answered once, and the store holds each of its boxes once. Returns the final names."""
        assert [result.sequence_number for result in self.results] == list(range(1, len(self.truth) + 1))
        assert {result.status for result in self.results} <= {pb.FRAME_STATUS_TRACKED, pb.FRAME_STATUS_RECALLED}
        assert (self.committed, self.lost) == (len(self.truth), 0)
        tracklets, coverage = schema.tracklets, schema.coverage
        engine = create_engine(database.replace("postgresql:", "postgresql+psycopg:"))
        with engine.connect() as db:
            ours = {"herd": self.start.herd, "camera": self.start.camera}
            rows = db.execute(select(tracklets).filter_by(**ours)).all()
            span = func.sum(coverage.c.end_time - coverage.c.start_time)
            seconds = db.scalar(select(span).select_from(coverage).filter_by(**ours))
        engine.dispose()
        assert abs(seconds - (len(self.truth) - 1) / self._pen.fps) < 0.01
        answered = Counter(each.tracklet for result in self.results for each in result.sightings if each.tracklet)
        assert {row.id: row.box_count for row in rows} == answered
        return {row.id: row.animal for row in rows}

    def idf1(self, names):
        """In percent, with each sighting under its tracklet's final name."""
        hits, boxes = np.zeros((ANIMALS + 1, max(filter(None, names.values())) + 1)), 0
        for (animals, truth), result in zip(self.truth, self.results, strict=True):
            named = [sighting for sighting in result.sightings if names.get(sighting.tracklet)]
            boxes += len(animals) + len(result.sightings)
            found = to_detections([sighting.detection for sighting in named]).boxes
            for row, column in np.argwhere(iou(truth, found) >= 0.5):
                hits[animals[row], names[named[column].tracklet]] += 1
        return 200 * hits[linear_sum_assignment(hits, maximize=True)].sum() / boxes


@contextmanager
def streaming(release, *cameras, token="admin", finish=False):
    """Stream while the block runs or, with `finish`, until the cameras have sent their counts."""
    with ExitStack() as stack, ThreadPoolExecutor(len(cameras)) as threads:
        try:
            for camera in cameras:
                camera.ended = threads.submit(camera.run, stack.enter_context(release.client(token)))
            for camera in cameras:
                wait_until(lambda camera=camera: camera.results or camera.ended.done(), what="a first result")
            yield
            for camera in cameras if finish else ():
                camera.ended.result()
        finally:
            for camera in cameras:
                camera.stopping.set()
    for camera in cameras:
        camera.ended.result()
