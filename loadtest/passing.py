"""Renders a simulated herd that passes a camera a few at a time, as at a parlour's door, several times over.

python -m loadtest.passing OUT [--animals 200] [--milkings 3]   # then: python -m loadtest.identity pen OUT
"""

import argparse
from pathlib import Path

import numpy as np

from herdsight.mot import write_mot
from herdsight.simulation.drawing import Figure
from herdsight.simulation.habits import Activity
from herdsight.video.files import VideoWriter

WIDTH, HEIGHT, FPS, PIXELS_PER_METRE = 480, 200, 5, 40
MARGIN = 50  # an animal is in the truth once its middle is this far into the view
HEADWAY_SECONDS, PAUSE_SECONDS = 1.8, 30


def render(out: Path, animals: int, milkings: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    figures = [Figure(np.random.default_rng([seed, animal]), PIXELS_PER_METRE) for animal in range(animals)]
    order = np.concatenate([random.permutation(animals) for _ in range(milkings)])
    turn = np.arange(len(order))
    starts = HEADWAY_SECONDS * (turn + random.uniform(0, 0.4, len(order))) + PAUSE_SECONDS * (turn // animals)
    lanes, speeds = 60 + 80 * (turn % 2) + random.normal(0, 5, len(order)), random.uniform(52, 60, len(order))
    truth = []
    with VideoWriter(out / "video.mp4", FPS) as video:
        for frame in range(int(FPS * (starts[-1] + 10))):
            time = frame / FPS
            image, along = np.full((HEIGHT, WIDTH, 3), (90, 105, 115), np.uint8), (time - starts) * speeds
            for row in np.flatnonzero((along > 0) & (along < WIDTH)):
                pose = Activity.STANDING, complex(along[row], lanes[row]), 0.25 * np.sin(time + row)
                figures[order[row]].draw(image, *pose)
                left, top, right, bottom = figures[order[row]].box(*pose)
                if MARGIN < along[row] < WIDTH - MARGIN:
                    truth.append([frame + 1, order[row] + 1, left, top, right - left, bottom - top, 1])
            video.write((image * (0.9 + 0.1 * np.sin(time / 70))).astype(np.uint8))
    rows = np.array(truth)
    write_mot(out / "gt.txt", [rows])
    rows[:, 1], rows[:, 2:6] = -1, rows[:, 2:6] + random.normal(0, 1.5, (len(rows), 4))
    write_mot(out / "det.txt", [rows[random.random(len(rows)) > 0.03]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--animals", type=int, default=200)
    parser.add_argument("--milkings", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True)
    render(arguments.out, arguments.animals, arguments.milkings, arguments.seed)
