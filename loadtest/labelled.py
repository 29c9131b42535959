"""Makes a YOLO data set from a recording with known boxes, to train a detector for a benchmark."""

from pathlib import Path

import numpy as np
import typer

from herdsight.evaluation.pictures import write_picture
from herdsight.mot import FRAME, corners, read_mot
from herdsight.video.files import read_video


def main(folder: Path, out: Path, pictures: int = 300) -> None:
    """FOLDER holds video.mp4 and gt.txt."""
    truth = read_mot(folder / "gt.txt")
    wanted = set(np.linspace(1, truth[-1, FRAME], pictures).astype(int).tolist())
    out.mkdir(parents=True)
    (out / "classes.txt").write_text("animal\n")
    for number, (_, image) in enumerate(read_video(folder / "video.mp4"), 1):
        if number in wanted:
            boxes = corners(truth[truth[:, FRAME] == number])
            write_picture(out, f"{number:07}", image, boxes, np.zeros(len(boxes)))


if __name__ == "__main__":
    typer.run(main)
