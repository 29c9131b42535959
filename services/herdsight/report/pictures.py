"""The report's graphics, as data for inline SVG."""

import base64
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, tzinfo
from itertools import groupby

import cv2
import numpy as np

from herdsight.report.wording import clock
from herdsight.settings import CameraSettings, Point
from herdsight.v1 import history_pb2 as pb

TICK_STEPS = 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600
MOST_TICKS = 6


def data_url(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}" if content else ""


def strip(steps: Sequence[int]) -> dict[int, str]:
    """For each activity, the outline of its steps, each one unit wide and high.

    >>> strip([0, 2, 2, 1, 2])
    {2: 'M1 0h2v1h-2zM4 0h1v1h-1z', 1: 'M3 0h1v1h-1z'}
    """
    outlines: dict[int, str] = defaultdict(str)
    at = 0
    for activity, run in groupby(steps):
        width = len(list(run))
        if activity:
            outlines[activity] += f"M{at} 0h{width}v1h-{width}z"
        at += width
    return dict(outlines)


def ticks(start: float, end: float, zone: tzinfo) -> list[tuple[float, str]]:
    """Round clock times, each with its place in percent."""
    step = next((step for step in TICK_STEPS if end - start <= step * MOST_TICKS), TICK_STEPS[-1])
    offset = datetime.fromtimestamp(start, zone).utcoffset()
    first = start + -(start + (offset.total_seconds() if offset else 0)) % step
    return [
        (round(100 * (time - start) / (end - start), 2), clock(datetime.fromtimestamp(time, zone), seconds=step < 60))
        for time in np.arange(first, end - 0.07 * (end - start), step).tolist()
    ]


def heat(found: pb.GetMapResponse) -> str:
    """A see-through picture from yellow to dark red. The square root keeps paths visible beside resting places."""
    shares = np.array(found.shares, np.float32).reshape(-1, found.column_count)
    smooth = cv2.GaussianBlur(cv2.resize(shares, None, fx=4, fy=4), (0, 0), 3)
    level = np.sqrt(smooth / max(float(smooth.max()), 1e-9))
    stops = np.array([(120, 235, 255, 0), (90, 220, 255, 150), (30, 130, 250, 205), (30, 10, 170, 235)])
    colours = np.dstack([np.interp(level, (0.04, 0.25, 0.6, 1), channel) for channel in stops.T])
    return data_url(cv2.imencode(".png", colours.astype(np.uint8))[1].tobytes(), "png")


def marks(camera: CameraSettings) -> list[tuple[str, Sequence[Point]]]:
    """The camera's zones and lines, each with its name."""
    return [
        *((name, zone.polygon) for name, zone in camera.zones.items()),
        *((name, line.points) for name, line in camera.lines.items()),
    ]
