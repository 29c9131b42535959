"""Names for the arrays that pass between modules."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
type Image = NDArray[Any]  # uint8, height × width × 3, in OpenCV's BGR order
type Boxes = NDArray[Any]  # float, n × 4: left, top, right, bottom, in pixels
