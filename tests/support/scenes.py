"""Scripted scenes of simulated animals, and a gateway to play them to."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np

from herdsight import background
from herdsight.boxes import Detections
from herdsight.client import Client, StreamStart, make_frame, pages
from herdsight.gateway.history import Historian
from herdsight.gateway.hosts import Wiring, gateway_host, open_gateway
from herdsight.serving.server import serving
from herdsight.settings import Settings
from herdsight.simulation.drawing import Figure
from herdsight.simulation.habits import Activity
from herdsight.v1.herd_pb2 import ListAnimalsRequest, ListTrackletsRequest

START = 1_700_000_000.0
SIZE = 270, 480


@cache
def figure(coat):
    return Figure(np.random.default_rng(coat), 30)


def grazing(coat, time, spot=None):
    """An animal that ambles round one of twelve spots: its coat, place and heading."""
    spot = coat if spot is None else spot
    turn = 0.5 * time + coat
    return coat, complex(60 + 120 * (spot % 4), 45 + 90 * (spot // 4 % 3)) + 9 * np.exp(1j * turn), 0.3 * np.sin(turn)


def shot(animals):
    """The picture and the boxes of (coat, place, heading) triples."""
    image = np.full((*SIZE, 3), (90, 110, 120), np.uint8)
    for coat, place, heading in animals:
        figure(coat).draw(image, Activity.STANDING, place, heading)
    boxes = [figure(coat).box(Activity.STANDING, place, heading) for coat, place, heading in animals]
    return image, Detections.plain(boxes, np.full(len(boxes), 0.9))


def film(script, seconds, fps=5, start=START, pixels=True, times=None, effect=None):
    """Frames of `script(time)`, which returns the animals in view. `effect(time, image, boxes)` may change a frame."""
    frames = []
    for number, time in enumerate(np.arange(0, seconds - 1e-6, 1 / fps) if times is None else times, 1):
        image, boxes = shot(script(time))
        image, boxes = effect(time, image, boxes) if effect else (image, boxes)
        frames.append(
            make_frame(number, start + time, cv2.imencode(".jpg", image)[1].tobytes() if pixels else None, boxes)
        )
    return frames


def herd_of(*coats):
    return lambda time: [grazing(coat, time) for coat in coats]


@dataclass
class Played:
    results: list = field(default_factory=list)
    revisions: list = field(default_factory=list)
    commits: list = field(default_factory=list)
    started: list = field(default_factory=list)

    @property
    def statuses(self):
        return [result.status for result in self.results]

    @property
    def final(self):
        """Each tracklet's animal, by the stream's own last word."""
        told = {each.tracklet: each.identity.animal for result in self.results for each in result.sightings}
        return told | {revision.tracklet: revision.identity.animal for revision in self.revisions}

    def animals(self, frame):
        """The final animals of a frame's boxes."""
        return [self.final[each.tracklet] for each in self.results[frame].sightings]

    def tracklets(self, frame):
        return [each.tracklet for each in self.results[frame].sightings]

    def take(self, response):
        kind = response.WhichOneof("response")
        {"result": self.results, "revision": self.revisions, "commit": self.commits, "started": self.started}[
            kind
        ].append(getattr(response, kind))


@dataclass
class Barn:
    """A gateway, and a client for one herd of it."""

    gateway: object
    address: str
    client: Client
    herd: str = "default"

    def play(self, frames, camera="pen", **start):
        played = Played()
        for response in self.client.stream(StreamStart(camera=camera, **{"herd": self.herd} | start), frames):
            played.take(response)
        return played

    def animals(self, **request):
        return list(pages(self.client.herd.ListAnimals, ListAnimalsRequest(**{"herd": self.herd} | request), "animals"))

    def tracklets(self, **request):
        return list(pages(self.client.herd.ListTracklets, ListTrackletsRequest(herd=self.herd, **request), "tracklets"))


@contextmanager
def open_barn(database, settings=None, listen="127.0.0.1:0", **wiring):
    with (
        background.entered(open_gateway(database, Wiring(**wiring), settings or Settings())) as gateway,
        background.entered(serving(gateway_host(gateway, Historian(gateway, expiring=False)), listen)) as port,
        Client(f"127.0.0.1:{port}", patience=30) as client,
    ):
        yield Barn(gateway, f"127.0.0.1:{port}", client)
