"""Frames from an RTSP camera, timed by this machine's clock."""

import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from itertools import count

import av

from herdsight.errors import HerdsightError, Reason
from herdsight.messages import from_image, to_timestamp
from herdsight.v1.gateway_pb2 import Frame
from herdsight.video.images import MAX_PIXELS
from herdsight.video.packets import CODEC_NUMBERS, Packer

SILENCE_SECONDS = 10.0
MOST_DRIFT_SECONDS = 10.0  # between the camera's timestamps and this machine's clock
LONGEST_PAUSE_SECONDS = 15.0


def is_rtsp(source: str) -> bool:
    return source.lower().startswith(("rtsp://", "rtsps://"))


def without_secrets(url: str) -> str:
    """The scheme and the host alone, since cameras take passwords in the path and the query too.

    >>> without_secrets("rtsp://admin:p@ss/1@barn:554/user=admin&password=1")
    'rtsp://barn:554'
    """
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{re.split('[/?#]', rest.rpartition('@')[2])[0]}"


def read_camera(url: str, stop: threading.Event, failed: Callable[[HerdsightError], None]) -> Iterator[Frame]:
    """Numbered frames until `stop` is set. Each loss of the camera is told to `failed`, and retried."""
    numbers, pause = count(1), 0.5
    while not stop.is_set():
        try:
            for frame in _connection(url):
                frame.sequence_number, pause = next(numbers), 0.5
                yield frame
                if stop.is_set():
                    return
            cause = "the stream ended"
        except av.ExitError:
            cause = f"nothing came for {SILENCE_SECONDS:.0f} s"
        except av.FFmpegError as error:
            cause = str(error.strerror)  # its full text holds the URL
        failed(HerdsightError(f"cannot read {without_secrets(url)}: {cause}", Reason.UNAVAILABLE))
        stop.wait(random.uniform(pause / 2, pause))
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)


def _connection(url: str) -> Iterator[Frame]:
    options = {"rtsp_transport": "tcp", "allowed_media_types": "video", "analyzeduration": "1000000"}
    with av.open(url, format="rtsp", options=options, timeout=SILENCE_SECONDS) as container:
        if not container.streams.video or not container.streams.video[0].codec_context:
            return
        stream = container.streams.video[0]
        stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        packer = Packer(stream) if stream.codec_context.name in CODEC_NUMBERS else None
        began, anchor = False, None
        for packet in container.demux(stream):
            began |= packet.is_keyframe
            if not began or not packet.size:
                continue
            stamp = None if packet.pts is None else float(packet.pts * packet.time_base)
            if stamp is not None and (anchor is None or abs(anchor + stamp - time.time()) > MOST_DRIFT_SECONDS):
                anchor = time.time() - stamp
            when = to_timestamp(time.time() if stamp is None or anchor is None else anchor + stamp)
            if packer:
                yield Frame(capture_time=when, packet=packer.pack(packet), skip=stamp is None)
            else:
                for picture in stream.decode(packet):
                    yield Frame(capture_time=when, image=from_image(picture.to_ndarray(format="bgr24")))
