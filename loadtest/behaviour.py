"""The figures of docs/behaviour.md and docs/cameras.md. Run `python -m loadtest.behaviour --help`."""

import csv
import json
import tempfile
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np
import typer
from scipy.optimize import linear_sum_assignment
from sqlalchemy import select

from herdsight.behaviour.timeline import Activity
from herdsight.behaviour.warnings import Kind
from herdsight.boxes import iou
from herdsight.settings import CameraSettings, Correction, Lens, WarningSettings
from herdsight.simulation.days import DAY, HOUR, Change, Days
from herdsight.store.database import Store, state_url
from herdsight.store.schema import tracklets
from herdsight.video.correction import Corrector

app = typer.Typer(add_completion=False, rich_markup_mode=None)

PASSAGE_SECONDS = 2.0  # how near a reported passage must be to the true one
PAPER = Correction(bilateral=True, gain=1.1, offset=30, sharpen=True)
FILTERS = {
    "none": Correction(),
    "bilateral": Correction(bilateral=True),
    "gain and offset": Correction(gain=1.1, offset=30),
    "sharpen": Correction(sharpen=True),
    "all three": PAPER,
}


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def match_animals(truth: Path, state: Path, origin: float, seconds: float) -> dict[int, int]:
    """For each true animal, the reported one whose tracklets most often begin on it, one to one."""
    true = np.loadtxt(truth, delimiter=",", usecols=range(6))
    with closing(Store(state_url(state))) as store, store.reading() as db:
        found = db.execute(select(tracklets).where(tracklets.c.animal.is_not(None))).all()
    count = int(true[:, 1].max())
    shared = np.zeros((count, count + max(row.animal for row in found)))
    for row in found:
        rows = true[true[:, 0] == round((row.start_time - origin) / seconds * true[-1, 0]) + 1]
        overlaps = iou(np.frombuffer(row.ends, "<f4")[None, :4], np.c_[rows[:, 2:4], rows[:, 2:4] + rows[:, 4:]])[0]
        shared[int(rows[overlaps.argmax(), 1]) - 1, row.animal - 1] += row.box_count
    return {int(row) + 1: int(column) + 1 for row, column in zip(*linear_sum_assignment(-shared), strict=True)}


def score_pen(simulated: Path, out: Path, start_time: str, minutes: float) -> dict[str, Any]:
    """Each animal's errors in percent, and the passages. `out` holds state/, animals.csv and passages.csv."""
    truth, origin = json.loads((simulated / "truth.json").read_text()), datetime.fromisoformat(start_time).timestamp()
    numbers = match_animals(simulated / "gt.txt", out / "state", origin, 60 * minutes)
    rows = {int(row["animal"]): row for row in read_rows(out / "animals.csv")}
    errors: dict[str, list[float]] = {}
    for true in truth["budgets"]:
        true |= {
            "trough_seconds": true["feeding_seconds"] + true["waiting_seconds"],
            "distance": true["distance_metres"],
        }
        for name in "observed_seconds", "feeding_seconds", "trough_seconds", "lying_seconds", "distance":
            if true[name] and any(row[name] for row in rows.values()):
                found = float(rows.get(numbers[true["animal"]], {}).get(name) or 0)
                errors.setdefault(name, []).append(round(100 * (found / true[name] - 1), 1))
    reported = read_rows(out / "passages.csv")
    missed = [
        true
        for true in truth["passages"]
        if not any(
            (row["animal"], row["direction"]) == (str(numbers[true["animal"]]), true["direction"])
            and abs(datetime.fromisoformat(row["timestamp"]).timestamp() - origin - true["seconds"]) <= PASSAGE_SECONDS
            for row in reported
        )
    ]
    counts = {"true": len(truth["passages"]), "right": len(truth["passages"]) - len(missed), "reported": len(reported)}
    return {"animals": len(rows), "errors": errors, "passages": counts, "missed": missed}


@app.command()
def pen(simulated: Path, out: Path, start_time: str = "2024-05-06T06:00:00Z", minutes: float = 60) -> None:
    """Score `herdsight track` on what `herdsight simulate` wrote."""
    print(json.dumps(score_pen(simulated, out, start_time, minutes)))


@app.command()
def warnings(variation: float = 0.1, seed: int = 1, sick: int = 200, well: int = 500) -> None:
    """Over 14 simulated days: feeding drops by 40% in the sick animals, and then a camera fails for the well ones."""
    onsets = np.random.default_rng(seed).uniform(8 * DAY, 12 * DAY, sick)
    changes = tuple(Change(animal, Activity.FEEDING, onset, 0.6) for animal, onset in enumerate(onsets, 1))
    found = Days(sick + well, 14, seed, variation, changes).warnings(WarningSettings())
    delays = np.full(sick, np.inf)
    for animal, kind, when in reversed(found):
        if animal <= sick and kind == Kind.FEEDING_LESS and when > onsets[animal - 1]:
            delays[animal - 1] = (when - onsets[animal - 1]) / HOUR
    false = Counter(kind.name.lower() for animal, kind, _ in found if animal > sick)
    start, end = 9.3 * DAY, 9.8 * DAY
    outage = Days(well, 14, seed, variation, outages=((start, end),)).warnings(WarningSettings())
    figures = {
        "within_24_hours": round(100 * np.mean(delays <= 24), 1),
        "within_36_hours": round(100 * np.mean(delays <= 36), 1),
        "median_hours": round(float(np.median(delays)), 1),
        "false_per_100_animal_days": round(100 * false.total() / (well * 10), 2),  # the first four days cannot warn
        "false": false,
        "raised_in_a_12_hour_outage_or_the_18_hours_after": sum(start < when <= end + 18 * HOUR for *_, when in outage),
    }
    print(json.dumps(figures))


@app.command()
def budgets(animals: int = 500, days: int = 30, database: str = "") -> None:
    """Time a day's budgets over gRPC, for a day of whole hours and for one that begins on the half hour."""
    from tests.behaviour.farm import MIDNIGHT, open_farm, period

    with tempfile.TemporaryDirectory() as folder, open_farm(database or state_url(Path(folder))) as farm:
        farm.live(Days(animals, days))
        for name, offset in ("whole_hours", 0), ("half_hours", HOUR / 2):
            seconds = []
            for day in range(0, days - 1, 4):
                began, start = time.perf_counter(), MIDNIGHT + day * DAY + offset
                assert len(farm.reader.budgets(period(start, start + DAY)).budgets) == animals
                seconds.append(round(time.perf_counter() - began, 3))
            print(json.dumps({"day": name, "median_seconds": median(seconds), "most_seconds": max(seconds)}))


@app.command()
def filters(data: Path, darkest: int = 16) -> None:
    """The default detector's AP on a data set's darkest pictures, with each of the image filters."""
    from herdsight.evaluation.detector import average_precisions, detect
    from herdsight.evaluation.pictures import read_pictures
    from herdsight.inference.defaults import load_or_default
    from herdsight.inference.runner import Runner
    from herdsight.video.images import fitted_size, read_image, resize

    runner = Runner(load_or_default(None, "detector"))
    pictures = sorted(read_pictures(data, "val").pictures, key=lambda picture: read_image(picture.path).mean())[
        :darkest
    ]
    print(json.dumps({"mean_levels": [round(read_image(pictures[at].path).mean()) for at in (0, -1)]}))
    with tempfile.TemporaryDirectory() as folder:
        for name, correction in FILTERS.items():
            corrected = []
            for number, picture in enumerate(pictures):
                size = (image := read_image(picture.path)).shape[1::-1]
                small = resize(image, *fitted_size(*size, runner.info.width, runner.info.height))
                cv2.imwrite(
                    path := Path(folder, f"{number}.bmp"),
                    Corrector(CameraSettings(correction=correction)).apply(small, size),
                )
                corrected.append(replace(picture, path=path, boxes=picture.boxes * small.shape[1] / size[0]))
            ap50, ap = average_precisions(detect(runner, runner.info, corrected))
            print(json.dumps({"filter": name, "ap50": round(ap50, 1), "ap": round(ap, 1)}), flush=True)


@app.command()
def correction(width: int = 640, height: int = 360) -> None:
    """Milliseconds on one core to correct a frame at a detector's size."""
    cv2.setNumThreads(1)
    lens = Lens(
        size=(1280, 720), matrix=((560, 0, 640), (0, 560, 360), (0, 0, 1)), distortion=(-0.23, 0.06, 0, 0, -0.007)
    )
    image = np.random.default_rng(0).integers(0, 255, (height, width, 3), np.uint8)
    cameras = {name: CameraSettings(correction=chosen) for name, chosen in FILTERS.items()}
    for name, camera in (cameras | {"lens": CameraSettings(lens=lens)}).items():
        began, corrector = time.thread_time(), Corrector(camera)
        for _ in range(200):
            corrector.apply(image, (1280, 720))
        print(json.dumps({"correction": name, "ms": round(5 * (time.thread_time() - began), 2)}))


if __name__ == "__main__":
    app()
