"""H.264 and H.265 from a file or a camera, as the packets that a gateway takes."""

import av
from av.bitstream import BitStreamFilterContext

from herdsight.v1.gateway_pb2 import VideoPacket
from herdsight.video.decoding import CODECS

CODEC_NUMBERS = {name: number for number, name in CODECS.items()}


class Packer:
    def __init__(self, stream: av.VideoStream) -> None:
        name, extra = stream.codec_context.name, stream.codec_context.extradata or b""
        self._codec = CODEC_NUMBERS[name]
        annex_b = not extra or extra.startswith((b"\0\0\1", b"\0\0\0\1"))
        self._filter = None if annex_b else BitStreamFilterContext(f"{name}_mp4toannexb", stream)
        self._parameters = extra if annex_b else b""  # some cameras send these once, not with each keyframe

    def pack(self, packet: av.Packet[av.VideoStream]) -> VideoPacket:
        """This uses the packet up. A damaged one comes out empty, and so fails as a frame of its own."""
        keyframe = packet.is_keyframe
        try:
            data = b"".join(map(bytes, self._filter.filter(packet))) if self._filter else bytes(packet)
        except av.FFmpegError:
            data = b""
        return VideoPacket(codec=self._codec, data=self._parameters + data if keyframe else data, keyframe=keyframe)
