"""The settings that pick one detector from the family, and the presets."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from herdsight.errors import HerdsightError

OWN_BACKBONES = ("darknet", "tiny", "csp")


class Augmentation(BaseModel):
    """Random changes to training crops. The defaults change nothing."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    zoom: float = Field(1.0, ge=1)  # the largest factor, in or out
    stretch: float = Field(1.0, ge=1)  # the largest change of aspect ratio
    degrees: float = 0.0  # the largest tilt
    mirror: float = 0.0  # this and the next five are chances
    half_turn: float = 0.0
    quarter_turn: float = 0.0
    grey: float = 0.0
    noise: float = 0.0
    clutter: float = 0.0  # drawn rails and walls
    fade: float = 0.0  # the share of the turns and the rails that has gone by the end of training
    light: float = 1.0  # the chance of the next four
    gain: float = 0.0  # the largest relative change of brightness
    offset: float = 0.0  # the largest change of brightness, in grey levels
    gamma: float = Field(1.0, ge=1)
    tint: float = 0.0  # the largest relative change of one colour


class Design(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    backbone: str  # one of OWN_BACKBONES, or the name of a pretrained timm network
    neck: Literal["light", "shallow", "yolo3", "residual", "tiny", "pan"]
    width: float = Field(1.0, gt=0, le=2)  # scales the channels of all but a pretrained backbone
    size: tuple[int, int] | None = None  # the input's width and height; None fits them to the data
    anchors: int = Field(3, ge=1)  # per output map
    transitions: bool = False  # in Darknet-53, a 1×1 convolution between each stage and its downsampling
    cbam: bool = False
    fpa: int = Field(0, ge=0, le=4)  # the depth of feature pyramid attention
    gaussian: bool = False  # a variance for each box coordinate
    box_loss: Literal["squared", "ciou"] = "squared"
    nms: Literal["iou", "diou"] = "iou"
    nms_threshold: float = Field(0.6, gt=0, le=1)
    augmentation: Augmentation = Augmentation()

    @property
    def pretrained(self) -> bool:
        return self.backbone not in OWN_BACKBONES

    def unmirrored(self) -> Design:
        """For classes that are individuals: a mirrored coat is another animal's."""
        return self.model_copy(update={"augmentation": self.augmentation.model_copy(update={"mirror": 0.0})})


PRESETS = {
    "default": Design(
        backbone="mobilenetv4_conv_small.e2400_r224_in1k", neck="light", anchors=1, gaussian=True, box_loss="ciou",
        augmentation=Augmentation(
            zoom=1.6, stretch=1.35, mirror=0.5, half_turn=0.3, quarter_turn=0.25, grey=0.15, clutter=0.3,
            fade=0.9, light=0.8, gain=0.35, offset=25, gamma=1.6, tint=0.1,
        ),
    ),
    "parlour": Design(
        backbone="darknet", neck="residual", size=(416, 416), transitions=True, gaussian=True,
        augmentation=Augmentation(degrees=10, offset=10),
    ),
    "feeding": Design(
        backbone="darknet", neck="yolo3", size=(416, 416), augmentation=Augmentation(zoom=1.3, mirror=0.5, gain=0.3)
    ),
    "sheep": Design(
        backbone="csp", neck="pan", size=(640, 640), cbam=True, box_loss="ciou", nms="diou",
        augmentation=Augmentation(zoom=1.5, mirror=0.5, gain=0.4, tint=0.05),
    ),
    "pig": Design(
        backbone="tiny", neck="tiny", size=(512, 256), fpa=3,
        augmentation=Augmentation(half_turn=0.5, noise=0.5, light=0.5, gain=0.2),
    ),
}  # fmt: skip


def choose_design(preset: str, **changes: object) -> Design:
    """A preset with those of `changes` that are not None."""
    if preset not in PRESETS:
        raise HerdsightError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
    try:
        given = {name: value for name, value in changes.items() if value is not None}
        return Design.model_validate(PRESETS[preset].model_dump() | given)
    except ValidationError as error:
        first = error.errors()[0]
        raise HerdsightError(f"--{first['loc'][0]}: {first['msg']}") from None
