"""Times what a user would assemble in Herdsight's place. It runs in the peers' environment, and prints JSON.

The networks are the real architectures with random weights, so the tracker is given known boxes. YOLO then finds
nothing, which spares the peers the cost of NMS.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

WARM_UP = 5  # frames


def read_boxes(path: str, frames: int) -> list[np.ndarray]:
    """For each frame of a MOT file: left, top, right, bottom, score and class."""
    rows = np.loadtxt(path, delimiter=",", usecols=range(6))
    boxes = np.c_[rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6], np.full(len(rows), 0.9), np.zeros(len(rows))]
    return [boxes[rows[:, 0] == number] for number in range(1, frames + 1)]


def time_frames(step: Callable[[int], object], frames: int) -> None:
    for index in range(WARM_UP):
        step(index)
    began = time.process_time()
    for index in range(WARM_UP, frames):
        step(index)
    print(json.dumps({"ms_per_frame": 1000 * (time.process_time() - began) / (frames - WARM_UP)}))


def whole_stack(runtime: str, video: str, boxes: list[np.ndarray]) -> None:
    """Decoding, YOLO11n at 640 px, and BoT-SORT with OSNet x0.25 on every box and no camera-motion compensation."""
    import openvino
    import torch
    from boxmot import BotSort
    from boxmot.reid.backbones.families.osnet import osnet_x0_25
    from ultralytics import YOLO

    capture = cv2.VideoCapture(video)
    shape = capture.get(cv2.CAP_PROP_FRAME_HEIGHT), capture.get(cv2.CAP_PROP_FRAME_WIDTH)
    size = [32 * int(np.ceil(20 * side / max(shape))) for side in shape]  # no more padding than the stride needs
    detector, osnet = YOLO("yolo11n.yaml"), osnet_x0_25(num_classes=1000, pretrained=False).eval()
    weights = Path("osnet_x0_25_random.pt").resolve()
    torch.save(osnet.state_dict(), weights)
    if runtime == "openvino":
        detector = YOLO(detector.export(format="openvino", imgsz=size), task="detect")
        graph = openvino.convert_model(osnet, example_input=torch.zeros(2, 3, 256, 128), input=[-1, 3, 256, 128])
        weights = weights.with_name(f"{weights.stem}_openvino_model")
        openvino.save_model(graph, weights / "osnet_x0_25_random.xml", compress_to_fp16=False)
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    tracker = BotSort(reid_weights=weights, use_cmc=False)

    def step(index: int) -> None:
        image = capture.read()[1]
        detector.predict(image, imgsz=size, verbose=False)
        tracker.update(boxes[index], image)

    time_frames(step, len(boxes))


def bytetrack(boxes: list[np.ndarray]) -> None:
    import supervision
    import trackers

    tracker = trackers.ByteTrackTracker()
    found = [supervision.Detections(each[:, :4], confidence=each[:, 4]) for each in boxes]
    time_frames(lambda index: tracker.update(found[index]), len(boxes))


if __name__ == "__main__":
    peer, video, mot, frames = sys.argv[1:]
    if peer == "bytetrack":
        bytetrack(read_boxes(mot, int(frames)))
    else:
        whole_stack(peer, video, read_boxes(mot, int(frames)))
