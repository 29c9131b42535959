"""Names for the arrays that pass between modules."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Image = NDArray[Any]  # uint8, height × width × 3, in OpenCV's BGR order
Boxes = NDArray[Any]  # float, n × 4: left, top, right, bottom, in pixels
