"""How every benchmark times and prints."""

import json
import math
import time
from collections.abc import Callable


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def show(**figures: object) -> None:
    """One line of JSON, with null for what could not be measured."""
    floats = {name: value for name, value in figures.items() if isinstance(value, float)}
    rounded = {name: None if math.isnan(value) else float(f"{value:.4g}") for name, value in floats.items()}
    print(json.dumps(figures | rounded, ensure_ascii=False), flush=True)
