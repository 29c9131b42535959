import csv
import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import pytest

from herdsight import background
from herdsight.behaviour.timeline import Activity
from herdsight.report.files import write_report
from herdsight.simulation.days import DAY, Change, Days
from herdsight.v1.herd_pb2 import UpdateAnimalRequest
from herdsight.v1.history_pb2 import Period
from tests.behaviour.farm import AT_TROUGH, BARN, GATE, HERD, IN_YARD, MIDNIGHT, NOON, TROUGH
from tests.support.command import herdsight, refusal
from tests.support.needs import program
from tests.support.processes import running, wait_until

NAMES = "</td><script>document.title='run'</script><img src=x>", '=HYPERLINK("x"), 花花'


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


class Page(HTMLParser):
    """A page as Chromium holds it once it has loaded."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        options = "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"
        command = program("chromium"), *options, f"--user-data-dir={path.parent / 'profile'}", path.as_uri()
        self.feed(subprocess.run(command, capture_output=True, check=True, encoding="utf-8", timeout=300).stdout)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += f" {data}"


@pytest.fixture
def morning(farm):
    farm.configure(
        cameras={"barn": BARN | {"zones": {NAMES[0]: TROUGH}, "lines": {"-door": GATE}, "time_zone": "Asia/Shanghai"}}
    )
    farm.animals(3), farm.film(NOON, NOON + 600)
    for number, name in enumerate(NAMES, 1):
        farm.herd.UpdateAnimal(UpdateAnimalRequest(animal=number, name=name, tag=f"00{number}"))
    farm.see(1, NOON, NOON + 125, AT_TROUGH)
    farm.see(2, NOON + 100, NOON + 110, [(650, 400), (950, 400)])
    farm.see(None, NOON, NOON + 40, IN_YARD)
    return farm


def test_the_page_shows_the_figures_and_keeps_names_as_text(morning, tmp_path):
    write_report(tmp_path, morning.channel, HERD, NOON, NOON + 600)
    page = Page(tmp_path / "report.html")
    for words in (
        *NAMES,
        "20:00 to 20:10 (Asia/Shanghai)",
        "2 min 5 s 1 visit",
        "7 min 55 s not seen",
        "6 m",
        "1 in, 0 out",
    ):
        assert words in page.text
    assert "Feeding was not measured" in page.text and re.search("Not recognised .* 40 s", page.text)
    assert not {"script", "img"} & {tag for tag, _ in page.tags}
    links = [value for _, attributes in page.tags for key, value in attributes.items() if key in ("src", "href")]
    assert links and all(link.startswith(("data:", "#")) for link in links)
    assert [
        attributes["d"] for _, attributes in page.tags if attributes.get("class") == "trough" and "d" in attributes
    ] == ["M0 0h60v1h-60z"]

    first, second, third = read_csv(tmp_path / "animals.csv")
    assert (first["name"], first["trough_seconds"], first["feeding_seconds"]) == (NAMES[0], "125.0", "")
    assert (second["name"], second["distance"], second["distance_unit"]) == (f"'{NAMES[1]}", "6.0", "metres")
    assert (third["observed_seconds"], third["unobserved_seconds"]) == ("0.0", "600.0")


@pytest.mark.parametrize("end, animals", [(NOON, [1]), (NOON + 600, [])])
def test_one_frame_or_no_animal_still_gives_a_report(morning, tmp_path, end, animals):
    write_report(tmp_path, morning.channel, HERD, NOON, end, animals=animals)
    assert [int(row["animal"]) for row in read_csv(tmp_path / "animals.csv")] == animals
    assert "<b>0</b> animals seen" in (tmp_path / "report.html").read_text("utf-8")


def test_passages_export_joins_to_a_milk_meter_and_spares_its_file(morning, tmp_path):
    out = tmp_path / "passages.csv"
    herdsight("export", "passages", "--server", morning.address, "--out", out, "--until", "2024-05-06")
    (row,) = read_csv(out)
    assert [row[key] for key in ("date", "time", "line", "direction", "order", "tag")] == [
        "2024-05-06",
        "20:01:45",
        "'-door",
        "in",
        "1",
        "002",
    ]
    out.write_text("cow,litres\n002,14\n")
    assert "not an export of passages" in refusal("export", "passages", "--server", morning.address, "--out", out)


def test_a_week_has_its_days_and_its_warning(farm, tmp_path):
    farm.live(Days(animals=3, days=8, variation=0.03, changes=(Change(2, Activity.FEEDING, 6.5 * DAY, 0.5),)))
    herdsight("report", "--server", farm.address, "--out", tmp_path)
    page = Page(tmp_path / "report.html")
    assert "Animal 2 is feeding much less" in page.text and "1 to check" in page.text
    assert sum(attributes.get("class") == "strip" for _, attributes in page.tags) == 3 * 7

    herdsight("export", "days", "--state", tmp_path / "state", "--out", tmp_path / "days.csv", "--since", "2024-05-12")
    rows = read_csv(tmp_path / "days.csv")
    assert [(row["date"], row["animal"]) for row in rows] == [
        (f"2024-05-{day}", animal) for day in (12, 13) for animal in "123"
    ]
    stored = farm.budgets(Period(date="2024-05-13"))[3].feeding_seconds
    assert float(rows[-1]["feeding_seconds"]) == pytest.approx(stored, abs=0.01)
    assert json.loads(rows[0]["settings"])["cameras"]["barn"]["floor"] == {"pixels_per_metre": 50}
    assert rows[0]["revision"] == str(farm.reader.history(Period()).revision)
    assert "runs from 2024-05-06 to 2024-05-13" in refusal(
        "report", "--server", farm.address, "--out", tmp_path, "--since", "2025-01-01"
    )


def test_events_prints_what_was_stored_and_then_what_comes(morning, tmp_path):
    log = tmp_path / "events.jsonl"
    morning.budgets()
    with running([sys.executable, "-m", "herdsight", "events", "--server", morning.address, "--cursor", 0], log):
        wait_until(lambda: "DIRECTION_IN" in log.read_text("utf-8"))
        morning.see(3, NOON + 300, NOON + 310, [(950, 400), (650, 400)])
        morning.budgets()
        wait_until(lambda: "DIRECTION_OUT" in log.read_text("utf-8"))
    lines = [json.loads(line) for line in log.read_text("utf-8").splitlines()]
    assert [line["passage"]["animal"]["name"] for line in lines] == [NAMES[1], "Animal 3"]


def test_a_local_state_expires_only_on_request(farm, tmp_path):
    farm.animals(1), farm.film(MIDNIGHT, MIDNIGHT + 60)
    farm.see(1, MIDNIGHT, MIDNIGHT + 60, AT_TROUGH, age=40)
    background.run(farm.historian.upkeep(HERD))
    assert sum(farm.reader.map(Period(), "barn").shares) == 1
    herdsight("expire", "--state", tmp_path / "state")
    assert (sum(farm.reader.map(Period(), "barn").shares), farm.budgets()[1].trough_seconds) == (0, 60)
