"""Scores `herdsight track` on the sets in docs/identity.md, with default settings.

python -m loadtest.identity pen FOLDER [--herd-size N]   # FOLDER holds video.mp4, det.txt and gt.txt
python -m loadtest.identity live FOLDER [--herd-size N]  # learn from 10 minutes, then score live.txt on the rest
python -m loadtest.identity clips FOLDER...              # each alone
python -m loadtest.identity days FOLDER... [--herd-size N]  # in order, as one herd
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from herdsight.boxes import iou
from herdsight.evaluation.tracks import read_pair, score_tracks
from herdsight.mot import FRAME, ID, corners, read_mot, write_mot


def track(folder: Path, out: Path, *options: object) -> Path:
    source = [folder / "video.mp4", "--detections", folder / "det.txt", "--no-video"]
    command = [sys.executable, "-m", "herdsight", "track", *source, "--out", out, *options]
    subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)
    return out


def later_names(pairs: list[tuple[Path, Path]]) -> dict[str, float]:
    """Percent of the boxes after the first day, by what their names were worth.

    A name belongs to the animal that had it most on the day that it was new.
    """
    owners: dict[float, float] = {}
    outcomes = Counter(dict.fromkeys(["right", "wrong", "new", "none"], 0))
    for day, pair in enumerate(pairs):
        boxes: Counter[tuple[float, float]] = Counter()
        for truth, result in read_pair(*pair):
            overlaps = iou(corners(result), corners(truth))
            matched = overlaps.max(axis=1) >= 0.5
            boxes.update(zip(result[matched, ID], truth[overlaps[matched].argmax(axis=1), ID], strict=True))
        earlier = owners.copy()
        for (name, animal), count in boxes.most_common():
            owners.setdefault(name, animal)
            known = "new" if name not in earlier else "right" if earlier[name] == animal else "wrong"
            outcomes["none" if name < 0 else known] += count if day else 0
    return {f"later_{key}": round(100 * count / max(1, outcomes.total()), 1) for key, count in outcomes.items()}


def measure(kind: str, folders: list[Path], work: Path, options: list[object]) -> dict[str, float]:
    kept = [*options, "--state", work / "state"]
    began = time.monotonic()
    if kind == "live":
        track(folders[0], work / "first", *kept, "--until", 600)
        outs = [track(folders[0], work / "rest", *kept, "--since", 600, "--no-adapt")]
        truth, result = read_mot(folders[0] / "gt.txt"), outs[0] / "live.txt"
        write_mot(work / "gt.txt", [truth[truth[:, FRAME] >= read_mot(result)[0, FRAME]]])
        pairs = [(work / "gt.txt", result)]
    else:
        outs = [track(folder, work / folder.name, *(kept if kind == "days" else options)) for folder in folders]
        pairs = [(folder / "gt.txt", out / "animals.txt") for folder, out in zip(folders, outs, strict=True)]
    seconds = round(time.monotonic() - began)
    summaries = [json.loads((out / "summary.json").read_text()) for out in outs]
    embedded = 100 * sum(each["embedded"] for each in summaries) / sum(each["detections"] for each in summaries)
    facts = {"animals": max(each["animals"] for each in summaries), "embedded": round(embedded, 1), "seconds": seconds}
    return score_tracks(pairs, one_herd=kind == "days") | facts | (later_names(pairs) if kind == "days" else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["pen", "live", "clips", "days"])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--herd-size", type=int)
    parser.add_argument("--keep", type=Path, help="Leave the results in this folder.")
    arguments = parser.parse_args()
    options: list[object] = ["--herd-size", arguments.herd_size] if arguments.herd_size else []
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(arguments.kind, arguments.folders, arguments.keep or Path(scratch), options)))


if __name__ == "__main__":
    main()
