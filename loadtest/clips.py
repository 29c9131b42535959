"""Frames for a gateway, encoded beforehand so that sending them costs next to nothing."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av

from herdsight.arrays import Image
from herdsight.messages import from_image
from herdsight.v1.gateway_pb2 import Frame
from herdsight.video.files import open_video, read_video
from herdsight.video.images import encode_jpeg, resize
from herdsight.video.packets import Packer

ENCODERS = {"h264": "libx264", "h265": "libx265"}
CODECS = (*ENCODERS, "jpeg", "raw")
KEYFRAME_INTERVAL = 25


def there_and_back(video: Path, count: int, size: tuple[int, int] | None = None) -> list[Image]:
    """A video's first pictures forwards and then backwards, which repeat with no animal jumping."""
    images = [resize(image, *size) if size else image for _, image in islice(read_video(video), count)]
    return images + images[-2:0:-1]


def encode(images: Sequence[Image], codec: str) -> list[Frame]:
    """Frames with no number and no time. Video has no B-frames, as a camera's has none."""
    if codec == "raw":
        return [Frame(image=from_image(image)) for image in images]
    if codec == "jpeg":
        return [Frame(image={"encoded": encode_jpeg(image, 85)}) for image in images]
    context = av.CodecContext.create(ENCODERS[codec], "w")
    assert isinstance(context, av.VideoCodecContext)
    context.height, context.width = images[0].shape[:2]
    context.pix_fmt, context.time_base, context.gop_size = "yuv420p", Fraction(1, 5), KEYFRAME_INTERVAL
    context.options = {"preset": "veryfast", "tune": "zerolatency", "crf": "26"}
    if codec == "h265":
        context.options |= {"x265-params": "log-level=none"}
    pictures = [av.VideoFrame.from_ndarray(image, format="bgr24") for image in images]
    packets = [packet for picture in [*pictures, None] for packet in context.encode(picture)]
    name = f"VIDEO_CODEC_{codec.upper()}"
    return [Frame(packet={"codec": name, "data": bytes(each), "keyframe": each.is_keyframe}) for each in packets]


def recorded(video: Path, count: int) -> list[tuple[float, Frame]]:
    """An H.264 or H.265 file's own first packets, each with its seconds."""
    with open_video(video) as (container, stream):
        packer, packets = Packer(stream), (packet for packet in container.demux(stream) if packet.size)
        return [(float(each.pts * each.time_base), Frame(packet=packer.pack(each))) for each in islice(packets, count)]
