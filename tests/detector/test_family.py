"""The parts and presets of the detector family."""

import copy

import numpy as np
import pytest
import torch
from tritonclient import grpc

from herdsight.detection.decoding import Framing
from herdsight.evaluation.pictures import read_pictures, write_picture
from herdsight.inference.repository import write_model
from herdsight.training.detector.anchors import cluster_anchors
from herdsight.training.detector.blocks import Fpa, Kit
from herdsight.training.detector.crops import Crops, CropsAhead
from herdsight.training.detector.design import PRESETS, choose_design
from herdsight.training.detector.loss import ciou, negative_log_likelihood
from herdsight.training.detector.network import Detector
from herdsight.training.detector.pruning import count, layer_importances, mask_smallest, prune_channels
from herdsight.training.detector.trainer import Trainee
from herdsight.training.export import Normalise
from herdsight.video.images import read_image
from tests.support.triton import triton_server


def test_feeding_at_full_width_is_yolov3():
    network = Detector(PRESETS["feeding"], 3, np.ones((9, 2)))
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(61.5e6, rel=0.002)


def test_every_preset_learns_and_triton_serves_it(pen_pictures, tmp_path):
    trainees = {}
    for preset in PRESETS:
        trainee = trainees[preset] = Trainee.start(pen_pictures, choose_design(preset, width=0.125, size=(192, 128)))
        before = trainee.losses(9)(0).item()
        trainee.fit(None, 2)
        trainee.network.train()
        assert trainee.losses(9)(0).item() < before, preset
        write_model(tmp_path / "models", preset, trainee.export()[0])
    pixels = np.stack([Framing(read_image(p.path), trainee.info).pixels for p in pen_pictures.pictures[:2]])
    request = grpc.InferInput("images", list(pixels.shape), "UINT8").set_data_from_numpy(pixels)
    with triton_server(tmp_path / "models", tmp_path) as address, grpc.InferenceServerClient(address) as client:
        for preset, trainee in trainees.items():
            served = client.infer(preset, [request]).as_numpy("detections")
            own = trainee.network.cpu()(Normalise()(torch.from_numpy(pixels))).detach().numpy()
            np.testing.assert_allclose(served[..., 4], own[..., 4], atol=1e-3, err_msg=preset)
            for best, rows in zip(served[:, 0], own, strict=True):
                assert np.isclose(best, rows, 0.01, 0.01).all(axis=1).any(), preset
            assert (served[..., 6:] > 0).all() == PRESETS[preset].gaussian


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_fpa_keeps_a_map_of_odd_size(depth):
    assert Fpa(Kit(torch.nn.ReLU, 1), 16, depth)(torch.rand(2, 16, 13, 5)).shape == (2, 16, 13, 5)


def test_anchors_cluster_by_iou_not_by_pixels():
    sizes = np.array([[4, 4]] * 10 + [[16, 16]] * 10 + [[200, 200]] * 5 + [[230, 230]] * 5)
    assert cluster_anchors(sizes, 3).tolist() == [[4, 4], [16, 16], [215, 215]]


def test_ciou_and_likelihood_match_reference_formulas():
    from torchvision.ops import box_convert, complete_box_iou

    a, b = 1 + 20 * torch.rand(2, 50, 4, generator=torch.Generator().manual_seed(0))
    expected = complete_box_iou(*(box_convert(shapes, "cxcywh", "xyxy") for shapes in (a, b))).diagonal()
    torch.testing.assert_close(ciou(a, b), expected)
    torch.testing.assert_close(negative_log_likelihood(a, b), -torch.distributions.Normal(0, b).log_prob(a).sum(1))


def test_boxes_follow_the_pixels_through_turns_and_zooms(tmp_path):
    image = np.zeros((300, 400, 3), np.uint8)
    image[100:130, 150:220] = 255
    write_picture(tmp_path, "a", image, np.array([[150, 100, 220, 130]]), np.zeros(1))
    changes = PRESETS["default"].augmentation.model_copy(update={"light": 0, "clutter": 0})
    images, targets = Crops(read_pictures(tmp_path, "train").pictures, (400, 300), changes, 0).batch(30)
    assert len(targets) > 20
    for slot, _, x, y, width, height in targets:
        rows, columns = np.nonzero(images[int(slot), ..., 0] > 127)
        seen = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        np.testing.assert_allclose(seen, (x - width / 2, y - height / 2, x + width / 2, y + height / 2), atol=1.1)


def test_batches_drawn_ahead_differ_and_follow_from_the_seed(pen_pictures):
    def batches(threads):
        ahead = CropsAhead(Crops(pen_pictures.pictures, (320, 192), PRESETS["default"].augmentation, 0), threads)
        return [ahead.batch(4, 0)[0].tobytes() for _ in range(6)]

    assert batches(1) == batches(4)
    assert len(set(batches(4))) == 6


@pytest.mark.parametrize("preset", ["sheep", "pig"])
def test_a_network_with_attention_loses_channels_and_loads_again(preset, pen_pictures):
    trainee = Trainee.start(pen_pictures, choose_design(preset, width=0.25, size=(96, 64)))
    network, images = trainee.network, torch.rand(1, 3, 64, 96)
    whole = copy.deepcopy(network.eval())
    loss = trainee.losses(0)
    prune_channels(network, 0.5, (loss(0) for _ in range(1)))
    assert count(network, 96, 64)["weights"] < 0.5 * count(whole, 96, 64)["weights"]
    whole.load_pruned(network.cpu().state_dict())
    torch.testing.assert_close(whole.maps(images), network.maps(images))


def test_masks_take_the_smallest_weights_of_the_layers_that_matter_least():
    needed, idle = (torch.nn.Parameter(scale * torch.tensor([1.0, -2, 3, -4])) for scale in (0.01, 100))
    masks = [(weight, torch.ones(4, dtype=torch.bool)) for weight in (needed, idle)]
    importances = layer_importances(masks, [(needed / 0.01 + 0.001 * idle / 100).sum()])
    (_, first), (_, second) = mask_smallest(masks, 3 / 8, importances)
    assert first.all()
    assert second.tolist() == [False, False, False, True]


def test_small_animals_get_a_shallow_network_that_loads_again(pen_pictures, tmp_path):
    near, far = (Trainee.start(pen_pictures, choose_design("default", size=size)) for size in ((640, 384), (192, 128)))
    assert count(far.network, 192, 128)["gflops"] < 0.6 * count(near.network, 192, 128)["gflops"]
    far.save(far.export()[0], tmp_path / "far.onnx")
    images = torch.rand(1, 3, 128, 192)
    again = Trainee.load(tmp_path / "far.onnx", pen_pictures).network
    torch.testing.assert_close(again.maps(images), far.network.cpu().maps(images))
