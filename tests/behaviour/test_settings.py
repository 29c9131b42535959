import pytest

from herdsight.errors import HerdsightError
from herdsight.settings import CameraSettings, HerdSettings, load_settings

TEXT = """\
herds:
  Kühe: {size: 40, time_zone: Europe/Berlin, adapt_hours: null}
cameras:
  007:
    herd: Kühe
    url: rtsp://admin:hunter2@camera/stream
    model: models/cows.onnx
    moving: yes
    ignore:
    zones:
      trough: {kind: feed, polygon: [[0, 0], [100, 0], [100, 20]]}
  no:
"""


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "farm.yaml").write_bytes(text.encode(encoding))
    return load_settings(tmp_path / "farm.yaml")


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_reads_as_written(tmp_path, encoding, newline):
    settings = load(tmp_path, TEXT.replace("\n", newline), encoding)
    camera, herd = settings.camera("007"), settings.herd("Kühe")
    assert list(settings.cameras) == ["007", "no"]
    assert (camera.herd, camera.moving, camera.model) == ("Kühe", True, str(tmp_path / "models/cows.onnx"))
    assert (herd.size, herd.adapt_hours, herd.time_zone.key) == (40, None, "Europe/Berlin")
    assert "hunter2" not in repr(settings) + settings.model_dump_json()


def test_what_is_not_listed_has_the_defaults(tmp_path):
    for settings in load_settings(None), load(tmp_path, "# nothing yet\n"), load(tmp_path, "cameras:\n"):
        assert (settings.camera("yard"), settings.herd("goats")) == (CameraSettings(), HerdSettings())


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("moving", "movng", "cameras.007: unknown key `movng`; did you mean `moving`?"),
        ("size: 40", "size: 0", "herds.Kühe.size: Input should be greater than 0"),
        ("Europe/Berlin", "Berlin", "herds.Kühe.time_zone: invalid timezone"),
        ("rtsp:", "http:", "cameras.007.url: must start with rtsp://"),
        ("[100, 20]", "[50, 0]", "cameras.007.zones.trough.polygon: needs at least three"),
        ("[100, 20]", "[100, nan]", "polygon.2.1: Input should be a finite number"),
        ("  no:", "  007:", "line 12: `007` is given twice"),
        ("    url", "\turl", "indent with spaces"),
        ("ignore:", "lines: {gate: {points: [[0, 0], [0, 9]], inside: [0, 5]}}", "must lie to one side"),
        ("ignore:", "floor: {}", "give either pixels_per_metre"),
        ("ignore:", "floor: {pixels: [[0,0],[9,0],[9,9],[0,9]], metres: [[0,0],[1,1],[1,0],[0,1]]}", "same order"),
        ("cameras:", "retention: {totals_days: 5}\ncameras:", "paths_days cannot be more"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, old, new, message):
    with pytest.raises(HerdsightError) as error:
        load(tmp_path, TEXT.replace(old, new))
    assert message in str(error.value)
    assert "\n" not in str(error.value) and "hunter2" not in str(error.value)
