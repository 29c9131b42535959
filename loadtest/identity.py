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
from pathlib import Path

from herdsight.evaluation.tracks import score_tracks
from herdsight.mot import FRAME, read_mot, write_mot


def track(folder: Path, out: Path, *options: object) -> Path:
    source = [folder / "video.mp4", "--detections", folder / "det.txt", "--no-video"]
    command = [sys.executable, "-m", "herdsight", "track", *source, "--out", out, *options]
    subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)
    return out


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
    return score_tracks(pairs, one_herd=kind == "days") | facts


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
