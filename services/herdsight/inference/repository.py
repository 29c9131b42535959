"""Triton's model repository, written from the model files."""

from pathlib import Path

import onnx
from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as triton

from herdsight.files import replacing
from herdsight.inference.known_input import EXPECTED_KEY, expected_answer
from herdsight.inference.model import INPUT, METADATA_KEY, Model, ModelInfo

GPU_CONFIG = "gpu"  # tritonserver --model-config-name=gpu


def max_batch(info: ModelInfo) -> int:
    return 8 if info.kind == "detector" else 64


def is_int8(model: Model) -> bool:
    return any(node.op_type == "QuantizeLinear" for node in onnx.load_from_string(model.content).graph.node)


def model_config(name: str, model: Model, *, gpu: bool) -> triton.ModelConfig:
    info = model.info
    batch, shape = max_batch(info), [info.height, info.width, 3]
    config = triton.ModelConfig(name=name, backend="onnxruntime", max_batch_size=batch)
    config.input.add(name=INPUT, data_type=triton.TYPE_UINT8, dims=shape)
    config.output.add(name=info.output, data_type=triton.TYPE_FP32, dims=info.output_shape)
    config.parameters[METADATA_KEY].string_value = info.model_dump_json()
    config.dynamic_batching.max_queue_delay_microseconds = 2000 if gpu else 0
    config.dynamic_batching.default_queue_policy.max_queue_size = 64
    config.instance_group.add(kind=triton.ModelInstanceGroup.KIND_GPU if gpu else triton.ModelInstanceGroup.KIND_CPU)
    for size in (1, batch) if gpu else (1,):
        sample = config.model_warmup.add(name=f"batch-{size}", batch_size=size).inputs[INPUT]
        sample.data_type, sample.zero_data = triton.TYPE_UINT8, True
        sample.dims.extend(shape)
    if gpu and not is_int8(model):  # TensorRT takes only symmetric INT8, so these stay on plain CUDA
        config.parameters[EXPECTED_KEY].string_value = expected_answer(model)
        # One engine covers every batch size, so that none stalls on a rebuild. Layer norms overflow in FP16.
        least, most = (f"{INPUT}:{size}x{info.height}x{info.width}x3" for size in (1, batch))
        config.optimization.execution_accelerators.gpu_execution_accelerator.add(
            name="tensorrt",
            parameters={
                "precision_mode": "FP16",
                "trt_layer_norm_fp32_fallback": "true",
                "trt_profile_min_shapes": least,
                "trt_profile_opt_shapes": most,
                "trt_profile_max_shapes": most,
            },
        )
    return config


def write_model(repository: Path, name: str, model: Model) -> None:
    """Write a model with its CPU config, which Triton takes by default, and its GPU config."""
    model.save(repository / name / "1/model.onnx")
    for file, gpu in (("config.pbtxt", False), (f"configs/{GPU_CONFIG}.pbtxt", True)):
        with replacing(repository / name / file) as scratch:
            scratch.write_text(text_format.MessageToString(model_config(name, model, gpu=gpu)))
