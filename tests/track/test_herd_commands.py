"""`herdsight herd`, `crops`, `adapt` and `evaluate tracks`."""

import json
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from herdsight.errors import HerdsightError
from herdsight.mot import read_mot, write_mot
from herdsight.store.database import state_url
from herdsight.v1.gateway_pb2 import FRAME_STATUS_TRACKED
from tests.support.needs import shared
from tests.support.scenes import START, film, grazing, herd_of, open_barn
from tests.support.tiny_detector import tiny_detector
from tests.support.tracking import Run, command


def test_a_person_reviews_and_corrects_a_herd(pen, tmp_path):
    def herd(*arguments):
        return command("herd", *arguments, "--state", tmp_path / "state")

    def names():
        return [each["name"] for each in json.loads(herd("list", "--json"))]

    Run(tmp_path, pen / "video.mp4", "--detections", pen / "det.txt", "--start-time", "2024/3/1 6:30")
    herd("rename", 1, "[bold]Rosé 花", "--tag", 2)
    assert "[bold]Rosé 花" in herd("list")
    with pytest.raises(HerdsightError, match="number:1 or number:2"):
        herd("retire", 2)
    herd("retire", "tag:2")
    assert len(names()) == 5
    assert "Retired animal 1" in herd("undo")

    (doubtful,) = json.loads(
        herd("tracklets", "--animal", "Animal 3", "--in-order", "--limit", 1, "--crops", tmp_path / "crops", "--json")
    )
    assert (doubtful["source"], doubtful["start"]) == (str(pen / "video.mp4"), "2024-03-01T06:30:00Z")
    last = max((tmp_path / "crops" / str(doubtful["tracklet"])).iterdir())
    piece = herd("cut", doubtful["tracklet"], last.name.removesuffix("s.jpg")).split()[2]
    herd("enrol", "--tag", "DE 99", "--tracklet", piece)
    assert names()[-1] == "DE 99"
    herd("merge", "DE 99", 3)
    assert names()[2] == "DE 99"
    assert [each["undone"] for each in json.loads(herd("log", "--json"))] == [False, False, False, True, False]

    left, top, width, height = next(
        row[2:6] for row in read_mot(tmp_path / "animals.txt") if row[:2].tolist() == [26, 4]
    )
    spot = f"{left + width / 2:.1f};{top + height / 2:.1f}".replace(".", ",")
    (tmp_path / "reads.csv").write_text(
        f"Feeder log\r\n\r\nEar tag;Time;Camera;X;Y\r\n0047;2024-03-01 06:30:05;camera;{spot}\r\n;;;;\r\n", "utf-8-sig"
    )
    assert "1 met one animal" in herd("reads", tmp_path / "reads.csv")
    assert names()[3] == "0047"


def test_a_herd_list_names_animals_or_changes_nothing(pen, tmp_path):
    def give(text):
        (tmp_path / "list.csv").write_text(text, "utf-8-sig", newline="")
        return command("herd", "names", tmp_path / "list.csv", "--state", tmp_path / "state")

    def herd():
        listed = json.loads(command("herd", "list", "--json", "--state", tmp_path / "state"))
        return [(each["name"], each["tag"]) for each in listed[:3]]

    Run(tmp_path, pen / "video.mp4", "--detections", pen / "det.txt", "--until", 5)
    give((tmp_path / "animals.csv").read_text().replace("Animal 1,", "=Bella,0047").replace("Animal 2,", "Animal 2,48"))
    assert "49" in give("Herd list 2024\r\n\r\nEar tag;Name\r\n48;Rosé 花\r\n49;Absent\r\n;\r\n")
    named = [("=Bella", "0047"), ("Rosé 花", "48"), ("Animal 3", "")]
    assert herd() == named
    command("report", "--state", tmp_path / "state", "--out", tmp_path)
    assert "Changed 0 " in give((tmp_path / "animals.csv").read_text("utf-8-sig").replace("0047", "47"))
    for row, cause in (("9,X,9", "no animal with"), ("4,X,48", "animal 2 wears"), ("4,X,50", "listed twice")):
        with pytest.raises(HerdsightError, match=f"line 3: .*{cause}"):
            give(f"animal,name,tag\n3,Clover,50\n{row}\n")
    assert herd() == named


def test_crops_of_a_video_can_be_enrolled(pen, tmp_path):
    command("crops", pen / "video.mp4", "--out", tmp_path / "crops", "--detector", tiny_detector(), "--max-fps", 2)
    folders = sorted((tmp_path / "crops").iterdir())
    assert len(folders) >= 6
    assert max(len(list(folder.iterdir())) for folder in folders) > 20
    command("herd", "enrol", tmp_path / "crops", "--state", tmp_path / "state")
    listed = json.loads(command("herd", "list", "--state", tmp_path / "state", "--json"))
    assert [each["tag"] for each in listed] == [folder.name for folder in folders]


def test_adapting_switches_a_running_gateway_keeps_names_and_can_be_rolled_back(tmp_path, monkeypatch):
    def model(*arguments):
        return json.loads(command("herd", "model", "--server", barn.address, "--json", *arguments))

    def turning(time):
        return [
            (coat, grazing(coat, time, (coat + int(time // 12)) % 12)[1], time + coat)
            for coat in range(5)
            if time % 12 < 9
        ]

    def live():
        yield from frames[:20]
        adapted.wait(300)
        yield from frames[20:]

    monkeypatch.setattr("herdsight.training.loop.Budget.used", lambda self, seconds, steps: min(1, steps / 25))
    adapted, frames = threading.Event(), film(herd_of(*range(5)), 12, start=START + 7200)
    with open_barn(state_url(tmp_path)) as barn, ThreadPoolExecutor() as threads:
        first = barn.play(film(turning, 60), herd_size=5)
        command("herd", "rename", first.animals(0)[2], "Daisy", "--server", barn.address)
        daisy, frozen = barn.tracklets(animal=first.animals(0)[2]), model()["embedder"]
        streaming = threads.submit(barn.play, live())
        try:
            outcome = json.loads(command("adapt", "--state", tmp_path, "--json").splitlines()[-1])
        finally:
            adapted.set()
        played = streaming.result()
        assert outcome["switched"]
        assert model()["embedder"] == outcome["embedder"] != frozen
        assert (len(played.started), set(played.statuses)) == (1, {FRAME_STATUS_TRACKED})
        assert len(barn.animals()) == 5
        named = next(each for each in barn.tracklets() if each.corrected)
        assert named.identity.name == "Daisy"
        assert named.id in [each.id for each in daisy]

        assert model("--use", "default") == {"embedder": frozen, "pinned": True, "earlier": [outcome["embedder"]]}
        with pytest.raises(HerdsightError, match="pinned"):
            command("adapt", "--state", tmp_path)
        assert model("--use", outcome["embedder"], "--unpin")["embedder"] == outcome["embedder"]


@pytest.fixture
def result(pen, tmp_path):
    """The truth, with a swap half way, an unknown stretch and loose boxes."""
    rows = read_mot(pen / "gt.txt")
    late = rows[:, 0] > 50
    rows[late, 1] = [{1: 2, 2: 1, 3: -1}.get(each, each) for each in rows[late, 1]]
    rows[:, 2] += 3
    write_mot(tmp_path / "result.txt", [rows])
    return tmp_path / "result.txt"


@pytest.mark.parametrize("one_herd", [False, True])
def test_scores_agree_with_the_reference_scorer(pen, result, one_herd):
    pairs = [(pen / "gt.txt", result), (pen / "gt.txt", pen / "gt.txt")]
    expected = runpy.run_path(str(shared("tools/score_tracks.py")))["score"](pairs, one_herd)
    scores = json.loads(command("evaluate", "tracks", *pairs[0], *pairs[1], "--json", *["--one-herd"][:one_herd]))
    assert scores.pop("motp") > 80
    assert scores == {name: expected[name] for name in ("hota", "idf1", "mota", "switches", "unknown")}
    assert scores["idf1"] < 95


def test_darklabel_and_spreadsheet_files_score_like_clean_ones(pen, result, tmp_path):
    rows, clean = read_mot(pen / "gt.txt").tolist(), command("evaluate", "tracks", pen / "gt.txt", result)
    darklabel = "".join(
        f"{frame - 1:.0f},sheep,{animal:.0f},{x},{y},{w},{h}\n" for frame, animal, x, y, w, h, _ in rows
    )
    sheet = "Pen 3\r\nframe;id;x;y;w;h\r\n\r\n" + "\r\n".join(
        ";".join(f"{cell:g}".replace(".", ",") for cell in row[:6]) for row in rows
    )
    for text in (darklabel, sheet):
        (tmp_path / "truth.csv").write_text(text, "utf-8-sig")
        assert command("evaluate", "tracks", tmp_path / "truth.csv", result) == clean
    for bad in ("2,1,5,five,9,9", "2,(1),5,5,9,9,1"):
        (tmp_path / "truth.csv").write_text(f"1,1,5,5,9,9\n{bad}\n")
        with pytest.raises(HerdsightError, match="line 2"):
            command("evaluate", "tracks", tmp_path / "truth.csv", result)
