"""Which predictions answer for which animal, and what their errors cost."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from herdsight.training.detector.design import Design
from herdsight.training.detector.network import Predictions

CANDIDATES = 24  # the priors nearest to an animal, per anchor
POSITIVES = 9  # of those, the most that learn it


def pair_iou(a: Tensor, b: Tensor) -> Tensor:
    """The IoU of shapes (centres and sizes), pair by pair."""
    far = torch.minimum(a[..., :2] + a[..., 2:] / 2, b[..., :2] + b[..., 2:] / 2)
    near = torch.maximum(a[..., :2] - a[..., 2:] / 2, b[..., :2] - b[..., 2:] / 2)
    both = _area((far - near).clamp(min=0))
    return both / (_area(a[..., 2:]) + _area(b[..., 2:]) - both)


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def ciou(a: Tensor, b: Tensor) -> Tensor:
    """Complete IoU: IoU, less the distance of the centres and the difference in aspect ratio."""
    overlap, apart = pair_iou(a, b), (a[..., :2] - b[..., :2]).abs()
    hull = torch.maximum(apart + (a[..., 2:] + b[..., 2:]) / 2, torch.maximum(a[..., 2:], b[..., 2:]))
    aspect = (2 / math.pi * (torch.atan(a[..., 2] / a[..., 3]) - torch.atan(b[..., 2] / b[..., 3]))).square()
    weight = (aspect / (1 - overlap + aspect + 1e-7)).detach()
    return overlap - apart.square().sum(-1) / hull.square().sum(-1) - weight * aspect


@torch.no_grad()
def assign(predicted: Predictions, targets: Tensor, anchors: int) -> tuple[Tensor, Tensor, Tensor]:
    """Give each animal the nearby predictions that fit it best; one that fits two animals goes to the better fit.

    Returns, for each chosen prediction, its target's row, its index among the priors, and the score to learn.
    """
    images, classes, shapes = targets[:, :1].long(), targets[:, 1:2].long(), targets[:, None, 2:]
    priors = predicted.priors
    reach = torch.maximum(shapes[..., 2:], 1.5 * priors[:, 4:])
    distances = _sum_of_squares((priors[:, :2] - shapes[..., :2]) / reach)
    misfits = _sum_of_squares(priors[:, 2:4].log() - shapes[..., 2:].log())
    near = (distances + 0.05 * misfits).topk(min(CANDIDATES * anchors, len(priors)), largest=False).indices
    distances = distances.gather(1, near)
    overlaps = pair_iou(predicted.shapes[images, near], shapes)
    scores = predicted.logits[images, near, classes].sigmoid()
    fits = (overlaps + 0.01) ** 3 * scores**0.25 * (-8 * distances).exp() * (distances < 0.3)
    fits, chosen = fits.topk(min(POSITIVES, fits.shape[1]))
    near, overlaps = near.gather(1, chosen), overlaps.gather(1, chosen)
    slots = images * len(priors) + near
    best = fits.new_zeros(len(predicted.shapes) * len(priors)).scatter_reduce(0, slots.ravel(), fits.ravel(), "amax")
    fits = fits * (fits == best[slots])
    won = fits > 0
    quality = (fits / fits.amax(1, keepdim=True)).sqrt() * (overlaps * won).amax(1, keepdim=True).clamp(min=0.2)
    return won.nonzero()[:, 0], near[won], quality[won]


def _sum_of_squares(pairs: Tensor) -> Tensor:
    return pairs[..., 0].square() + pairs[..., 1].square()


def detection_loss(predicted: Predictions, targets: Tensor, design: Design) -> Tensor:
    """`targets` has a row for each animal: image, class, centre x, centre y, width and height."""
    rows, places, quality = assign(predicted, targets, design.anchors)
    images, classes, truth = targets[rows, 0].long(), targets[rows, 1].long(), targets[rows, 2:]
    wanted = torch.zeros_like(predicted.logits)
    wanted[images, places, classes] = quality
    focus = (predicted.logits.sigmoid() - wanted).square()
    class_loss = (functional.binary_cross_entropy_with_logits(predicted.logits, wanted, reduction="none") * focus).sum()
    # Two classes differ far less than animal and floor do, and the loss above is slow to tell them apart.
    confusion = functional.cross_entropy(predicted.logits[images, places], classes, reduction="none")
    class_loss = class_loss + (confusion * quality).sum()

    shapes = predicted.shapes[images, places]
    errors = torch.cat([(shapes[:, :2] - truth[:, :2]) / truth[:, 2:], (shapes[:, 2:] / truth[:, 2:]).log()], dim=1)
    deviations = None if predicted.deviations is None else predicted.deviations[images, places]
    if design.box_loss == "ciou":
        box_loss = 2 * (1 - ciou(shapes, truth))
        if deviations is not None:  # CIoU places the box, and the likelihood only learns how far off it tends to be
            box_loss = box_loss + 0.05 * negative_log_likelihood(errors.detach(), deviations)
    else:
        box_loss = (
            3 * errors.square().sum(1) if deviations is None else 0.2 * negative_log_likelihood(errors, deviations)
        )
    return (class_loss + (box_loss * quality).sum()) / quality.sum().clamp(min=len(wanted))


def negative_log_likelihood(errors: Tensor, deviations: Tensor) -> Tensor:
    return ((errors / deviations).square() / 2 + (deviations * math.sqrt(2 * math.pi)).log()).sum(1)
