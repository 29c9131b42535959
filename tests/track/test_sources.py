"""The sources that `track` takes, as people really have them."""

import os
import shutil

import av
import cv2
import numpy as np
import pytest

from herdsight.batch.parts import parts_of
from herdsight.errors import HerdsightError
from herdsight.mot import read_mot, write_mot
from herdsight.video.files import read_video
from tests.support.command import refusal
from tests.support.processes import free_address
from tests.support.tracking import Run, command, ffmpeg


def test_a_video_gives_every_file(pen, tmp_path):
    run = Run(tmp_path / "résultats 牛", pen / "video.mp4", "--detections", pen / "det.txt", video=True)
    assert run.idf1(pen / "gt.txt") > 97
    assert run.summary.keys() == {"frames", "animals", "detections", "embedded", "seconds"}
    live = read_mot(run.out / "live.txt")
    assert (run.summary["frames"], run.summary["animals"], run.summary["detections"]) == (100, 6, len(live))
    assert 0 < run.summary["embedded"] < 6 * 20 * 1.25  # about one a second for each animal, as a stream begins
    assert (live[live[:, 0] == 1, 1] == -1).all()  # no look-ahead
    assert (run.rows[run.rows[:, 0] == 1, 1] > 0).all()
    assert len(run.rows) > len(live)  # misses are filled
    assert len((run.out / "animals.csv").read_text().splitlines()) == 7
    assert "Animal 6" in (run.out / "report.html").read_text()
    with av.open(run.out / "annotated.mp4") as video:
        stream = video.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.format.name, stream.frames) == ("h264", "yuv420p", 100)
    drawn, source = (next(read_video(path))[1].astype(int) for path in (run.out / "annotated.mp4", pen / "video.mp4"))
    left, top, width, height = run.rows[0, 2:6].round().astype(int)
    assert np.abs(drawn - source)[top + height - 1 : top + height + 2, left : left + width].max(axis=(0, 2)).mean() > 30


def test_the_same_input_gives_the_same_output(pen, tmp_path):
    outputs = []
    for _ in range(2):
        Run(tmp_path, pen / "video.mp4", "--detections", pen / "det.txt")
        outputs.append([(tmp_path / name).read_text() for name in ("animals.txt", "live.txt")])
    assert outputs[0] == outputs[1]


RECORDERS = {
    "b-frames.MP4": "-c:v libx264 -bf 3 -g 12 -preset veryfast",
    "open gop.mkv": "-c:v libx265 -preset ultrafast -x265-params log-level=none:keyint=15",
    "with audio.ts": "-f lavfi -i anullsrc -shortest -c:v libx264 -preset veryfast -c:a aac",
    "b-frames.avi": "-c:v libx264 -bf 2 -preset veryfast",
    "ten bits.mkv": "-c:v libx264 -pix_fmt yuv420p10le -preset veryfast",
    "mjpeg.avi": "-c:v mjpeg -q:v 3",
    "bare.h264": "-c:v libx264 -preset veryfast",
}


@pytest.mark.parametrize("name", RECORDERS)
def test_recorders_files_give_the_same_frames(pen, tmp_path, name):
    ffmpeg("-i", pen / "video.mp4", *RECORDERS[name].split(), "-t", 8, tmp_path / name)
    run = Run(
        tmp_path / "out", tmp_path / name, "--detections", pen / "det.txt", "--since", 3, "--until", 7, video=True
    )
    assert run.frames == list(range(16, 36))
    assert "failed" not in run.said
    # The picture behind each row is the right one: only the drawing differs from the source.
    source = [image.astype(int) for _, image in read_video(pen / "video.mp4")][10:40]
    for at, (_, drawn) in enumerate(read_video(run.out / "annotated.mp4")):
        if at % 9 == 0:
            assert np.argmin([np.abs(drawn - image).clip(0, 40).sum() for image in source]) == 5 + at


def test_phone_video_is_turned_upright_once(pen, tmp_path):
    ffmpeg("-i", pen / "video.mp4", "-t", 2, "-vf", "transpose=clock", tmp_path / "sideways.mp4")
    ffmpeg("-display_rotation", 90, "-i", tmp_path / "sideways.mp4", "-c", "copy", tmp_path / "phone.mp4")
    Run(tmp_path, tmp_path / "phone.mp4", "--detections", pen / "det.txt", video=True)
    drawn, source = (next(read_video(path))[1].astype(int) for path in (tmp_path / "annotated.mp4", pen / "video.mp4"))
    assert np.abs(drawn - source).mean() < 8


def test_variable_frame_rate_keeps_its_times(pen, tmp_path):
    ffmpeg("-i", pen / "video.mp4", "-vf", "select='lt(n,10)+not(mod(n,10))'", "-fps_mode", "vfr", tmp_path / "vfr.mp4")
    run = Run(tmp_path, tmp_path / "vfr.mp4", "--detections", pen / "det.txt", "--since", 1, "--until", 7)
    assert run.frames == list(range(6, 14))


def test_a_recording_cut_short_gives_results_up_to_the_cut(pen, tmp_path):
    whole = (pen / "video.mp4").read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) * 3 // 4])
    run = Run(tmp_path / "out", tmp_path / "cut.mp4", "--detections", pen / "det.txt")
    assert "cut short" in run.said
    assert 30 < len(run.frames) < 90


def test_thinning_keeps_the_source_frame_numbers(pen, tmp_path):
    assert Run(tmp_path, pen / "video.mp4", "--detections", pen / "det.txt", "--max-fps", 1).frames == list(
        range(1, 100, 5)
    )


def test_a_folder_of_images_is_read_in_natural_order_and_a_bad_one_fails_alone(pen, tmp_path):
    folder = tmp_path / "frames"
    folder.mkdir()
    for number, (_, image) in enumerate(read_video(pen / "video.mp4"), 1):
        cv2.imwrite(folder / f"frame{number}.JPG", image)
    (folder / "frame30.JPG").write_bytes((folder / "frame30.JPG").read_bytes()[:2000])
    (folder / "Thumbs.db").touch()
    (folder / "._frame1.JPG").touch()
    with pytest.raises(HerdsightError, match="give --fps"):
        Run(tmp_path / "out", folder)
    run = Run(tmp_path / "out", folder, "--fps", 5, "--detections", pen / "det.txt")
    assert "1 of 100 frames failed. The first was frame 30" in run.said
    assert run.frames == [number for number in range(1, 101) if number != 30]
    assert run.idf1(pen / "gt.txt") > 96


def test_boxes_alone_count_only_the_listed_frames(pen, tmp_path):
    rows = read_mot(pen / "det.txt")
    write_mot(tmp_path / "some.txt", [rows[rows[:, 0] % 3 == 0]])
    run = Run(tmp_path / "out", "--detections", tmp_path / "some.txt", "--fps", 5)
    assert run.frames == list(range(3, 100, 3))
    assert (run.summary["animals"], run.summary["embedded"]) == (6, 0)


def test_a_folder_of_recordings_resumes_and_counts_a_copy_once(pen, tmp_path):
    folder, state = tmp_path / "recorder", tmp_path / "state"
    (folder / "copy").mkdir(parents=True)
    ffmpeg("-i", pen / "video.mp4", "-t", 10, folder / "ch1_20240301_120000.mp4")
    ffmpeg("-i", pen / "video.mp4", "-ss", 10, "-metadata", "creation_time=2024-03-01T12:00:10Z", folder / "a.mp4")
    (folder / "broken.mp4").write_text("the recorder lost power")
    options = "--detections", pen / "det.txt", "--state", state
    Run(tmp_path / "first", folder, *options, "--until", 14)
    run = Run(tmp_path / "out", folder, *options)
    assert "70 frames are of a time" in run.said
    assert "broken.mp4" in run.said
    assert run.idf1(pen / "gt.txt") > 96
    shutil.copy(folder / "a.mp4", folder / "copy/b.mp4")
    again = Run(tmp_path / "again", folder, *options)
    assert (again.out / "animals.csv").read_text() == (run.out / "animals.csv").read_text()
    assert "2024-03-01T12:00:00Z" in command("herd", "list", "--state", state)


def test_undated_recordings_never_pass_for_each_other(pen, tmp_path):
    for name, start in (("a", 0), ("b", 10)):
        ffmpeg("-i", pen / "video.mp4", "-ss", start, "-t", 4, tmp_path / f"{name}.mp4")
        os.utime(tmp_path / f"{name}.mp4", (1.7e9, 1.7e9))
    options = "--detections", pen / "det.txt", "--state", tmp_path / "state"
    said = [Run(tmp_path / "out", tmp_path / f"{name}.mp4", *options).said for name in "abb"]
    assert ["counted before" in each for each in said] == [False, False, True]


def test_a_start_time_is_read_from_a_lone_video_s_folder_in_the_camera_s_zone(pen, tmp_path):
    from zoneinfo import ZoneInfo

    (tmp_path / "20240301_120000").mkdir()
    video = shutil.copy(pen / "video.mp4", tmp_path / "20240301_120000")
    (part,) = parts_of(tmp_path / video, None, ZoneInfo("Asia/Shanghai"), tmp_path)
    assert (part.start, part.dated) == (1709265600, True)


def test_a_run_that_finds_no_animal_says_what_to_do(pen, tmp_path):
    from tests.platform.small_models import blind_detector

    blind_detector().save(tmp_path / "blind.onnx")
    run = Run(tmp_path, pen / "video.mp4", "--detector", tmp_path / "blind.onnx", "--until", 2, video=True)
    assert "herdsight train detector" in run.said
    assert (run.summary["animals"], run.summary["frames"]) == (0, 10)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gone.mp4", None, "No such file"),
        ("empty.mp4", b"", "is empty"),
        ("notes.mp4", b"cow\n" * 999, "not a video"),
        ("notes.txt", b"cow\n" * 999, "holds no video"),
    ],
)
def test_a_bad_source_gives_one_line_and_writes_nothing(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    line = refusal("track", tmp_path / name, "--out", tmp_path / "out")
    assert cause in line
    assert name in line
    assert not (tmp_path / "out").exists()


def test_an_unreachable_server_gives_one_line(pen, tmp_path):
    address = free_address()
    assert f"cannot reach the gateway at {address}" in refusal(
        "track", pen / "video.mp4", "--out", tmp_path, "--server", address
    )


def test_inputs_are_never_overwritten(pen, tmp_path):
    shutil.copy(pen / "det.txt", tmp_path / "animals.txt")
    with pytest.raises(HerdsightError, match="would overwrite"):
        Run(tmp_path, pen / "video.mp4", "--detections", tmp_path / "animals.txt")
