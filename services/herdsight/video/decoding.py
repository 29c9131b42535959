"""Turns a stream's frames, in the order sent, into pictures in capture order."""

import math
from dataclasses import dataclass

import av

from herdsight.errors import HerdsightError, Reason
from herdsight.messages import to_image
from herdsight.v1.gateway_pb2 import VIDEO_CODEC_H264, VIDEO_CODEC_H265, Frame
from herdsight.video.images import MAX_PIXELS
from herdsight.video.pictures import Picture, decode_picture

CODECS = {VIDEO_CODEC_H264: "h264", VIDEO_CODEC_H265: "hevc"}
MOST_HELD = 32  # twice the deepest reordering that the codecs allow


@dataclass(frozen=True)
class Decoded:
    frame: Frame
    picture: Picture | None = None
    error: HerdsightError | None = None


class FrameDecoder:
    """Every frame that is fed comes out exactly once, with a picture, an error or, if it had no pixels, neither."""

    def __init__(self) -> None:
        self._context: av.VideoCodecContext | None = None
        self._held: dict[int, Frame] = {}  # packets whose pictures the codec has not given up yet
        self._count = 0

    def feed(self, frame: Frame) -> list[Decoded]:
        if frame.HasField("packet"):
            return self._feed_packet(frame)
        done = self.flush()
        try:
            wanted = frame.HasField("image") and not frame.skip
            return [*done, Decoded(frame, picture_of(frame) if wanted else None)]
        except HerdsightError as error:
            return [*done, Decoded(frame, error=error)]

    def flush(self) -> list[Decoded]:
        """Give up what is held. Video then starts again at a keyframe."""
        done: list[Decoded] = []
        if self._context:
            try:
                done = self._collect(self._context.decode(None))
            except av.FFmpegError:
                done = []
        self._context = None
        return done + self._fail_held()

    def _feed_packet(self, frame: Frame) -> list[Decoded]:
        codec = CODECS.get(frame.packet.codec)
        done = self.flush() if self._context and self._context.name != codec else []
        if codec is None or not frame.packet.data:
            return [*done, failure(frame, "a video packet needs a codec and data")]
        if self._context is None:
            if not frame.packet.keyframe:
                return [*done, failure(frame, "video cannot be decoded until the next keyframe")]
            self._context = open_codec(codec)
        self._count += 1
        packet = av.Packet(frame.packet.data)
        packet.pts = self._count
        self._held[self._count] = frame
        try:
            done += self._collect(self._context.decode(packet))
        except av.FFmpegError:
            return done + self.flush()
        return done + (self.flush() if len(self._held) > MOST_HELD else [])

    def _collect(self, pictures: list[av.VideoFrame]) -> list[Decoded]:
        done = []
        for picture in pictures:
            if (frame := self._held.pop(picture.pts or 0, None)) is not None:
                done += self._fail_held(frame.capture_time.ToNanoseconds(), picture.pts or 0)
                done.append(Decoded(frame, Picture(picture)))
        return done

    def _fail_held(self, captured_before: float = math.inf, fed_before: float = math.inf) -> list[Decoded]:
        """Fail the held frames that a later picture has overtaken: theirs can no longer come."""
        times = {key: frame.capture_time.ToNanoseconds() for key, frame in self._held.items()}
        late = [key for key, time in times.items() if time < captured_before and key < fed_before]
        message = f"the video packet is damaged, or its picture is over {MAX_PIXELS:,} pixels"
        return [failure(self._held.pop(key), message) for key in sorted(late, key=times.__getitem__)]


def picture_of(frame: Frame) -> Picture:
    return Picture(to_image(frame.image)) if frame.image.HasField("pixels") else decode_picture(frame.image.encoded)


def open_codec(name: str) -> av.VideoCodecContext:
    context = av.CodecContext.create(name, "r")
    assert isinstance(context, av.VideoCodecContext)
    context.thread_count = 1  # cameras are the unit of parallel work, and frame threads add delay
    context.options = {"max_pixels": str(MAX_PIXELS), "err_detect": "explode"}
    return context


def failure(frame: Frame, message: str) -> Decoded:
    return Decoded(frame, error=HerdsightError(message, Reason.BAD_FRAME))
