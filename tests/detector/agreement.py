"""A detector's AP50 against the default one's sure boxes: python tests/detector/agreement.py MODEL VIDEO SINCE STEP"""

import sys
from pathlib import Path

from herdsight.detection.decoding import Framing
from herdsight.evaluation.detector import LEAST_SCORE, Result, summary
from herdsight.evaluation.pictures import Picture
from herdsight.inference.defaults import load_or_default
from herdsight.inference.runner import Runner
from herdsight.video.files import read_video


def find(runner, image, least_score):
    framing = Framing(image, runner.info)
    return framing.detections(runner(framing.pixels[None])[0], least_score)


if __name__ == "__main__":
    teacher, student = (Runner(load_or_default(path, "detector")) for path in (None, Path(sys.argv[1])))
    video, due, results = Path(sys.argv[2]), float(sys.argv[3]), []
    for seconds, image in read_video(video):
        if seconds >= due:
            due += float(sys.argv[4])
            truth = find(teacher, image, teacher.info.threshold)
            picture = Picture(video, image.shape[1::-1], truth.boxes, truth.classes)
            results.append(Result(picture, find(student, image, LEAST_SCORE)))
    print(summary(results, student.info.threshold))
