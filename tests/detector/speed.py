"""Times ONNX files side by side on one core of OpenVINO: python tests/detector/speed.py FIRST.onnx OTHER.onnx..."""

import sys
import time

import herdsight  # noqa: F401  (turns OpenVINO's telemetry off)

# isort: split
import numpy as np
import openvino


def compile_one(path):
    core = openvino.Core()
    graph = core.read_model(path)
    graph.reshape([1, *(side.get_length() for side in list(graph.input().partial_shape)[1:])])
    image = np.random.default_rng(0).uniform(0, 255, graph.input().shape)
    dtype = graph.input().element_type.to_dtype()
    request = core.compile_model(graph, "CPU", {"INFERENCE_NUM_THREADS": 1}).create_infer_request()
    return request, (image if dtype == np.uint8 else image / 255).astype(dtype)


def milliseconds(request, image):
    start = time.perf_counter()
    request.infer([image])
    return 1000 * (time.perf_counter() - start)


if __name__ == "__main__":
    models = [compile_one(path) for path in sys.argv[1:]]
    medians = np.median([[milliseconds(*model) for model in models] for _ in range(25)], axis=0)
    for path, median in zip(sys.argv[1:], medians, strict=True):
        print(f"{path}: {median:.1f} ms, {medians[0] / median:.2f} times the speed of the first")
