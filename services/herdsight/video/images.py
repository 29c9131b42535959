"""Still images: decoding, cropping and fitting to a model."""

import io
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import PIL.Image

from herdsight.arrays import Array, Image
from herdsight.errors import HerdsightError, Reason, in_place

MAX_PIXELS = 52_000_000  # above 8K video and a 50-megapixel phone photo
CROP_SIDE = 160
PADDING = 114
REDUCTIONS = {1: cv2.IMREAD_COLOR, 2: cv2.IMREAD_REDUCED_COLOR_2, 4: cv2.IMREAD_REDUCED_COLOR_4}
ORIENTATION = 0x0112  # among EXIF's tags
SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"}

Fit = Literal["pad", "stretch", "lengthwise"]  # the last is for crops: a wide one is turned on end, and then padded


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise HerdsightError(f"a {width}×{height} image is over the limit of {MAX_PIXELS:,} pixels", Reason.TOO_LARGE)


def read_header(data: bytes) -> tuple[str, int, int]:
    """An image's format, and its upright width and height. A huge one is refused here, before it takes memory."""
    try:
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(io.BytesIO(data)) as header:
            check_size(*header.size)
            on_its_side = header.format == "JPEG" and header.getexif().get(ORIENTATION) in (5, 6, 7, 8)
            return header.format or "", *(header.size[::-1] if on_its_side else header.size)
    except PIL.Image.DecompressionBombError:
        raise HerdsightError(f"the image is over the limit of {MAX_PIXELS:,} pixels", Reason.TOO_LARGE) from None
    except OSError, ValueError:
        raise HerdsightError("not a readable JPEG or PNG image", Reason.BAD_FRAME) from None


def decode_image(data: bytes) -> Image:
    """Decode a JPEG or PNG upright."""
    read_header(data)
    return decode_pixels(data)


def decode_pixels(data: bytes, reduction: int = 1) -> Image:
    """Decode an image that `read_header` has let through, with its sides divided by one of REDUCTIONS."""
    image = cv2.imdecode(np.frombuffer(data, np.uint8), REDUCTIONS[reduction])
    if image is None:
        raise HerdsightError("the image is cut off or damaged", Reason.BAD_FRAME)
    return image


def read_image(path: Path) -> Image:
    with in_place(path):
        return decode_image(path.read_bytes())


def list_images(folder: Path) -> list[Path]:
    """The pictures in a folder, by name, without hidden and stray files."""
    return sorted(p for p in folder.iterdir() if p.suffix.lower() in SUFFIXES and not p.name.startswith("."))


def encode_jpeg(image: Image, quality: int = 90) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def resize(image: Image, width: int, height: int) -> Image:
    """Resize without aliasing: halve while the image is over twice too large, which OpenCV does fastest."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return image if image.shape[:2] == (height, width) else cv2.resize(image, (width, height))


def fitted_size(source_width: int, source_height: int, width: int, height: int) -> tuple[int, int]:
    """The largest size within width × height that keeps the source's shape."""
    scale = min(width / source_width, height / source_height)
    return max(1, round(source_width * scale)), max(1, round(source_height * scale))


def fit(image: Image, width: int, height: int, how: Fit) -> tuple[Image, Array, Array]:
    """Return the image at a model's size, with the scale and offset that take source x and y into it."""
    source = image.shape[1], image.shape[0]
    w, h = (width, height) if how == "stretch" else fitted_size(*source, width, height)
    left, top = (width - w) // 2, (height - h) // 2
    fitted = resize(image, w, h)
    if (w, h) != (width, height):
        border = top, height - h - top, left, width - w - left
        fitted = cv2.copyMakeBorder(fitted, *border, cv2.BORDER_CONSTANT, value=(PADDING,) * 3)
    return fitted, np.divide((w, h), source), np.array([left, top])


def fit_crops(crops: Iterable[Image], width: int, height: int, how: Fit) -> Array:
    """A batch at a model's size."""
    if how == "lengthwise":
        crops = (cv2.rotate(each, cv2.ROTATE_90_CLOCKWISE) if each.shape[1] > len(each) else each for each in crops)
    return np.stack([fit(each, width, height, how)[0] for each in crops])


def region(image: Image, box: Array) -> Image:
    """Cut out a box that lies in the image."""
    left, top = max(0, int(box[0])), max(0, int(box[1]))
    return image[top : max(top + 1, round(box[3])), left : max(left + 1, round(box[2]))]


def shrunk(image: Image, side: int = CROP_SIDE) -> Image:
    """The image with at most this many pixels a side."""
    if max(image.shape[:2]) <= side:
        return image
    return resize(image, *fitted_size(image.shape[1], image.shape[0], side, side))


def crop(image: Image, box: Array) -> Image:
    """A box's picture, as it is embedded and stored."""
    return shrunk(region(image, box))
