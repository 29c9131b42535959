"""Renders a short recording of a simulated pen for each of some days. Each day, strangers replace some animals.

python -m loadtest.visits OUT [--strangers 2]   # then: python -m loadtest.identity days OUT/*
"""

import argparse
from pathlib import Path

import numpy as np

from herdsight.mot import ID, read_mot, write_mot
from herdsight.simulation.pen import Pen
from herdsight.simulation.recording import write_recording

ANIMALS, DAYS, SECONDS, PACE = 5, 5, 35, 5


def render(out: Path, strangers: int, seed: int) -> None:
    random, numbers = np.random.default_rng(seed), np.arange(1, ANIMALS + 1)
    for day in range(DAYS):
        folder, coats = out / f"2026-05-{day + 1:02}_12-00-00", tuple((1000 * seed + numbers).tolist())
        write_recording(Pen(SECONDS, ANIMALS, seed=DAYS * seed + day, pace=PACE, coats=coats), folder)
        truth = read_mot(folder / "gt.txt")
        truth[:, ID] = numbers[truth[:, ID].astype(int) - 1]
        write_mot(folder / "gt.txt", [truth])
        numbers = np.r_[random.permutation(numbers)[strangers:], numbers.max() + 1 + np.arange(strangers)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--strangers", type=int, default=2, choices=range(ANIMALS + 1))
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    render(arguments.out, arguments.strangers, arguments.seed)
