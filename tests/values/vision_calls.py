"""Calls of image transforms and detection ops, whose results are recorded from Paddle."""

import numpy as np
from PIL import Image

from tests.values.tensor_calls import under

T = "vision.transforms"
PIXELS = np.random.RandomState(0).randint(0, 256, (3, 4, 3)).astype("uint8")
BOXES = np.array([[0, 0, 2, 2], [0.2, 0.1, 2, 2.2], [1, 0.5, 3, 2]], "float32")
CORNERS = [[0, 0], [3, 0], [3, 2], [0, 2]]


def _transformed(*arguments):
    return lambda f, t: f(*arguments)(Image.fromarray(PIXELS))


def _called(*arguments):
    return lambda f, t: f(Image.fromarray(PIXELS), *arguments)


def _yolo_loss(f, t):
    boxes, labels = t([[[0.3, 0.6, 0.4, 0.5], [0.7, 0.2, 0.2, 0.3]]]), t([[1, 0]], "int32")
    return f(t.floats(1, 14, 2, 2), boxes, labels, [5, 8, 3, 4], [0, 1], 2, 0.5, 8)


def _matrix_nms(f, t):
    options = {"background_label": -1, "score_threshold": 0.1, "post_threshold": 0.05, "nms_top_k": 3, "keep_top_k": 4}
    options |= {"normalized": True, "use_gaussian": False, "gaussian_sigma": 2.0}
    return f(t(BOXES[None]), t.shares.unsqueeze(0), *_flat(options))


def _anchors(f, t):
    options = {"anchor_sizes": [8.0], "aspect_ratios": [0.5, 1.0], "variances": [0.1, 0.1, 0.2, 0.2]}
    return f(t.floats(1, 1, 1, 2), *_flat(options | {"stride": [4.0, 4.0], "offset": 0.5}))


def _decoded_boxes(f, t):
    options = {"code_type": "decode_center_size", "box_normalized": False, "axis": 0}
    return f(t(BOXES), t.floats(3, 4, low=0.1), t.floats(1, 3, 4), *_flat(options))


def _proposals(f, t):
    options = {"pre_nms_topN": 3, "post_nms_topN": 3, "nms_thresh": 0.5, "min_size": 1.0, "eta": 1.0}
    anchors = t(4 * BOXES.reshape(1, 1, 3, 4)), t.paddle.ones([1, 1, 3, 4]) / 10
    maps = t.floats(1, 3, 1, 1, low=0), t.floats(1, 12, 1, 1), t([[10.0, 11.0]])
    return f(*maps, *anchors, *_flat(options | {"pixel_offset": False}))


def _flat(options):
    return [each for pair in options.items() for each in pair]


CALLS = {
    under(T, "adjust_contrast functional.adjust_saturation"): _called(0.4),
    f"{T}.adjust_hue": _called(0.2),
    f"{T}.erase": lambda f, t: f(PIXELS, 1, 1, 2, 2, 7),
    f"{T}.perspective": _called(CORNERS, [[1, 0], [3, 0], [3, 2], [0, 2]]),
    under(T, "CenterCrop Resize"): _transformed(2),
    f"{T}.Grayscale": _transformed(3),
    f"{T}.Pad": _transformed((1, 0), 0, "edge"),
    f"{T}.Transpose": _transformed(),
    f"{T}.RandomVerticalFlip": _transformed(1.0),
    # A range of one value leaves nothing to chance.
    under(T, "BrightnessTransform SaturationTransform"): _transformed((0.4, 0.4)),
    f"{T}.HueTransform": _transformed((0.2, 0.2)),
    f"{T}.ColorJitter": _transformed(0, 0, (0.4, 0.4)),
    under(T, "RandomAffine RandomRotation"): _transformed((90, 90)),
    under("vision.ops", "RoIAlign RoIPool"): lambda f, t: f(2)(t.image, t(BOXES), t([3], "int32")),
    "vision.ops.PSRoIPool": lambda f, t: f(2)(t.floats(1, 8, 4, 4), t(BOXES), t([3], "int32")),
    "vision.ops.yolo_loss": _yolo_loss,
    "_C_ops.argsort": lambda f, t: f(t.x, -1, True, False),
    "_legacy_C_ops.anchor_generator": _anchors,
    "_legacy_C_ops.box_coder": _decoded_boxes,
    "_legacy_C_ops.generate_proposals_v2": _proposals,
    "_legacy_C_ops.matrix_nms": _matrix_nms,
}
