"""The settings file: herds, cameras and retention, in one validated YAML document."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import cv2
import numpy as np
from pydantic import AfterValidator, Field, SecretStr, ValidationInfo, field_validator, model_validator

from herdsight.documents import Section, beside_document, load_document

DEFAULT_HERD = "default"

Name = Annotated[str, Field(min_length=1, max_length=100)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(gt=0, le=1)]
Point = tuple[float, float]
Matrix = tuple[tuple[float, float, float], tuple[float, float, float], tuple[float, float, float]]


def _enclosing(points: tuple[Point, ...]) -> tuple[Point, ...]:
    if len(points) < 3 or not cv2.contourArea(cv2.convexHull(np.array(points, np.float32))):
        raise ValueError("needs at least three [x, y] points that are not on one line")
    return points


def _model_reference(value: str, info: ValidationInfo) -> str:
    return str(beside_document(value, info)) if value.lower().endswith(".onnx") else value


Polygon = Annotated[tuple[Point, ...], AfterValidator(_enclosing)]
ModelReference = Annotated[str, Field(min_length=1), AfterValidator(_model_reference)]  # a file, or a served name


class Zone(Section):
    kind: Literal["feed", "water", "rest"]
    polygon: Polygon
    rule: Literal["overlap", "position"] | None = None
    share: Share = 0.1  # of the box, for the overlap rule

    @property
    def by_overlap(self) -> bool:
        """At a trough only the head is in the zone, so feed and water zones go by overlap unless told otherwise."""
        return self.rule == "overlap" or (self.rule is None and self.kind != "rest")


class Line(Section):
    points: tuple[Point, Point]
    inside: Point  # any point on the side that counts as "in"

    @model_validator(mode="after")
    def _has_sides(self) -> Self:
        if not cv2.contourArea(np.array([*self.points, self.inside], np.float32)):
            raise ValueError("needs two different points, and `inside` must lie to one side of them")
        return self


class Floor(Section):
    """One scale for a camera that looks straight down, or four or more floor marks for any other."""

    pixels_per_metre: Positive | None = None
    pixels: Polygon | None = None
    metres: Polygon | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        pixels, metres = self.pixels or (), self.metres or ()
        if (pixels or metres) if self.pixels_per_metre else not len(pixels) == len(metres) >= 4:
            raise ValueError("give either pixels_per_metre, or the same four or more marks in pixels and in metres")
        if pixels:
            mapping = cv2.findHomography(np.array(pixels), np.array(metres))[0]
            depths = np.zeros(1) if mapping is None else np.c_[pixels, np.ones(len(pixels))] @ mapping[2]
            if depths.min() * depths.max() <= 0:
                raise ValueError("list the marks in the same order in pixels and in metres, with no three on one line")
        return self


class Lens(Section):
    """What `herdsight calibrate` writes: OpenCV's pinhole model, for frames of `size`."""

    size: tuple[Annotated[int, Field(gt=0)], Annotated[int, Field(gt=0)]]
    matrix: Matrix
    distortion: tuple[float, float, float, float, float]
    rms: float | None = None


class Correction(Section):
    bilateral: bool = False
    gain: Positive = 1.0
    offset: float = 0.0
    sharpen: bool = False


class CameraSettings(Section):
    herd: Name = DEFAULT_HERD
    url: SecretStr | None = None
    max_fps: Positive | None = None
    still_seconds: Annotated[float, Field(gt=0, le=60)] | None = None  # for how long a still scene keeps its boxes
    model: ModelReference | None = None
    posture_model: ModelReference | None = None
    tracker: Literal["default", "strongsort"] = "default"
    moving: bool = False
    time_zone: ZoneInfo | None = None  # of the recorder's clock, where that differs from the herd's
    position: Literal["centre", "feet"] = "centre"  # the point of a box that stands for the animal
    ignore: tuple[Polygon, ...] = ()
    zones: dict[Name, Zone] = Field(default_factory=dict)
    lines: dict[Name, Line] = Field(default_factory=dict)
    floor: Floor | None = None
    lens: Lens | None = None
    correction: Correction = Correction()

    @field_validator("url")
    @classmethod
    def _rtsp(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None and not url.get_secret_value().lower().startswith(("rtsp://", "rtsps://")):
            raise ValueError("must start with rtsp:// or rtsps://")
        return url

    @field_validator("lens", mode="before")
    @classmethod
    def _lens_file(cls, lens: Any, info: ValidationInfo) -> Any:
        return load_document(beside_document(lens, info), Lens) if isinstance(lens, str) else lens


class BoutSettings(Section):
    min_seconds: Annotated[float, Field(ge=0, le=600)] = 2.0  # anything shorter is flicker
    gap_seconds: Annotated[float, Field(ge=0, le=600)] = 10.0  # a shorter break does not end a bout


class WarningSettings(Section):
    """Each change is a share of the animal's own usual day. Null turns a warning off."""

    feeding_drop: Share | None = 0.29
    lying_rise: Positive | None = 0.4
    moving_drop: Share | None = 0.4
    not_seen_hours: Annotated[float, Field(gt=0, le=168)] | None = 12.0
    deviations: Annotated[float, Field(ge=0)] = 2.9  # of its days, by which an animal must differ as well
    history_days: Annotated[int, Field(ge=3, le=60)] = 10


class HerdSettings(Section):
    size: Annotated[int, Field(gt=0)] | None = None
    adapt_hours: Positive | None = 24.0
    time_zone: ZoneInfo = ZoneInfo("UTC")
    bouts: BoutSettings = BoutSettings()
    warnings: WarningSettings = WarningSettings()


class Retention(Section):
    """Days from when a server received the footage."""

    paths_days: Positive = 30.0
    events_days: Positive = 30.0
    totals_days: Positive = 730.0

    @model_validator(mode="after")
    def _paths_first(self) -> Self:
        if self.paths_days > self.totals_days:
            raise ValueError("paths_days cannot be more than totals_days")
        return self


class Settings(Section):
    herds: dict[Name, HerdSettings] = Field(default_factory=dict)
    cameras: dict[Name, CameraSettings] = Field(default_factory=dict)
    retention: Retention = Retention()

    def camera(self, name: str) -> CameraSettings:
        return self.cameras.get(name) or CameraSettings()

    def herd(self, name: str) -> HerdSettings:
        """A herd with no time zone of its own takes that of its first camera that has one."""
        herd = self.herds.get(name) or HerdSettings()
        zones = [camera.time_zone for camera in self.cameras.values() if camera.herd == name and camera.time_zone]
        own = "time_zone" in herd.model_fields_set or not zones
        return herd if own else herd.model_copy(update={"time_zone": zones[0]})


def load_settings(path: Path | None) -> Settings:
    return load_document(path, Settings) if path else Settings()
