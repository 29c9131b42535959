"""Between the API's messages and the arrays and times that the logic uses."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from herdsight.arrays import Array, Image
from herdsight.boxes import Detections
from herdsight.errors import HerdsightError, Reason
from herdsight.v1 import common_pb2 as pb
from herdsight.video.images import check_size, decode_image

MAX_BOXES = 1000

# Rows of samples for each row of pixels, samples in each of their places, and OpenCV's conversion.
LAYOUTS: dict[int, tuple[float, int, int | None]] = {
    pb.PIXEL_FORMAT_BGR: (1, 3, None),
    pb.PIXEL_FORMAT_RGB: (1, 3, cv2.COLOR_RGB2BGR),
    pb.PIXEL_FORMAT_GREY: (1, 1, cv2.COLOR_GRAY2BGR),
    pb.PIXEL_FORMAT_RGBA: (1, 4, cv2.COLOR_RGBA2BGR),
    pb.PIXEL_FORMAT_I420: (1.5, 1, cv2.COLOR_YUV2BGR_I420),
    pb.PIXEL_FORMAT_NV12: (1.5, 1, cv2.COLOR_YUV2BGR_NV12),
}


def to_seconds(time: Timestamp) -> float:
    return time.seconds + time.nanos / 1e9


def to_timestamp(seconds: float) -> Timestamp:
    whole, micros = divmod(round(seconds * 1e6), 1_000_000)
    return Timestamp(seconds=whole, nanos=micros * 1000)


def to_image(message: pb.Image) -> Image:
    if not message.HasField("pixels"):
        return decode_image(message.encoded)
    pixels = message.pixels
    check_size(pixels.width, pixels.height)
    if pixels.format not in LAYOUTS:
        raise HerdsightError("raw pixels need a format", Reason.BAD_FRAME)
    rows, depth, conversion = LAYOUTS[pixels.format]
    if rows != 1 and (pixels.width % 2 or pixels.height % 2):
        raise HerdsightError("YUV 4:2:0 pixels need an even width and height", Reason.BAD_FRAME)
    samples, expected = np.frombuffer(pixels.data, np.uint8), int(pixels.height * rows) * pixels.width * depth
    if len(samples) != expected or not expected:
        size = f"{pixels.width}×{pixels.height}"
        raise HerdsightError(f"{len(samples)} bytes are not {size} pixels of that format", Reason.BAD_FRAME)
    image = samples.reshape(-1, pixels.width, depth)
    return image if conversion is None else cv2.cvtColor(image, conversion)


def from_image(image: Image) -> pb.Image:
    message = pb.Image()
    pixels = message.pixels
    pixels.height, pixels.width, pixels.format = image.shape[0], image.shape[1], pb.PIXEL_FORMAT_BGR
    pixels.data = image.tobytes()
    return message


def to_detections(messages: Sequence[pb.Detection]) -> Detections:
    """The detections as they are; see `usable`."""
    if len(messages) > MAX_BOXES:
        raise HerdsightError(f"{len(messages)} boxes are over the limit of {MAX_BOXES} a frame", Reason.TOO_LARGE)
    values: list[float] = []
    for message in messages:
        box, variances = message.box, message.variances[:]
        values += box.left, box.top, box.right, box.bottom, message.score if message.HasField("score") else 1
        values += message.class_index, *(variances if len(variances) == 4 else (0, 0, 0, 0))
    rows = np.array(values, float).reshape(-1, 10)
    return Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(int), rows[:, 6:])


def usable(found: Detections) -> Array:
    """Which detections are finite and at least a pixel wide and high."""
    boxes = found.boxes
    with np.errstate(invalid="ignore"):
        slack = np.concatenate([boxes[:, 2:] - boxes[:, :2] - 1, found.variances, 0 * found.scores[:, None]], axis=1)
        return np.asarray(((slack >= 0) & (slack < np.inf)).all(axis=1))


def from_detections(found: Detections) -> list[pb.Detection]:
    columns = found.boxes.tolist(), found.scores.tolist(), found.classes.tolist(), found.variances.tolist()
    messages = []
    for sides, score, index, variances in zip(*columns, strict=True):
        messages.append(message := pb.Detection())  # setting fields is twice as quick as passing them
        box, message.score, message.class_index = message.box, score, index
        box.left, box.top, box.right, box.bottom = sides
        if any(variances):
            message.variances.extend(variances)
    return messages


def to_embeddings(messages: Sequence[pb.Embedding]) -> Array:
    if len({len(message.values) for message in messages}) > 1:
        raise HerdsightError("the embeddings differ in length")
    return np.array([message.values[:] for message in messages], np.float32)


def from_embeddings(vectors: Iterable[Array]) -> list[pb.Embedding]:
    return [pb.Embedding(values=vector.tolist()) for vector in vectors]


def from_error(error: HerdsightError) -> pb.Error:
    return pb.Error(reason=pb.ErrorReason.Value(f"ERROR_REASON_{error.reason.name}"), message=str(error))
