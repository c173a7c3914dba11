"""A small RetinaNet as a program of Paddle 1.8: a residual backbone, a pyramid, shared heads and a focal loss."""

import numpy as np

from tests.detection.layer_cases import as_arrays, set_weights

CLASSES, WIDTH, ANCHORS = 3, 6, 4


def _heads(fluid, image):
    """For each level: the offsets, the logits, the anchors and their variances."""
    L = fluid.layers

    def conv(x, name, width=WIDTH, size=3, stride=1, act=None):
        return L.conv2d(x, width, size, stride, size // 2, act=act, param_attr=f"{name}_w", bias_attr=f"{name}_b")

    def stage(x, name):
        inner = L.batch_norm(conv(x, f"{name}_a", stride=2), "relu")
        return L.elementwise_add(conv(inner, f"{name}_b"), conv(x, f"{name}_short", size=1, stride=2), act="relu")

    fine = stage(L.pool2d(conv(image, "stem", act="relu"), 2, "max", 2), "res3")
    top = conv(stage(fine, "res4"), "lateral4", size=1)
    merged = conv(fine, "lateral3", size=1) + L.resize_nearest(top, scale=2.0, align_corners=False)
    levels = []
    for x, stride in (conv(merged, "p3"), 4), (conv(top, "p4"), 8), (conv(top, "p5", stride=2), 16):
        maps = [
            conv(conv(x, f"{name}_tower", act="relu"), name, ANCHORS * width)
            for name, width in (("box", 4), ("class", CLASSES))
        ]
        rows = [L.reshape(L.transpose(each, [0, 2, 3, 1]), [0, -1, n]) for each, n in zip(maps, (4, CLASSES))]  # noqa: B905
        anchors = L.anchor_generator(x, [2.0 * stride, 3.0 * stride], [0.5, 2.0], [1.0] * 4, [stride, stride])
        levels.append([*rows, *(L.reshape(each, [-1, 4]) for each in anchors)])
    return [[level[at] for level in levels] for at in range(4)]


def _loss(fluid, heads, im_info):
    L = fluid.layers
    truths = [
        fluid.data(name, [None, width], dtype, lod_level=1)
        for name, width, dtype in (("gt_box", 4, "float32"), ("gt_label", 1, "int32"), ("is_crowd", 1, "int32"))
    ]
    joined = [L.concat(parts, 1 if at < 2 else 0) for at, parts in enumerate(heads)]
    logits, offsets, labels, targets, weights, counts = L.retinanet_target_assign(*joined, *truths, im_info, CLASSES)
    count = L.reduce_sum(counts)
    count.stop_gradient = True
    of_classes = L.reduce_sum(L.sigmoid_focal_loss(logits, labels, count))
    of_boxes = L.reduce_sum(L.smooth_l1(offsets, targets, weights, weights, sigma=3.0)) / L.cast(count, "float32")
    return of_classes + of_boxes


def images(count, height, width, seed=0):
    pixels = np.random.RandomState(seed).uniform(-1, 1, (count, 3, height, width)).astype("float32")
    return {"image": pixels, "im_info": np.array([[height, width, 1 + at / 4] for at in range(count)], "float32")}


def _batch(fluid, step):
    random, lengths = np.random.RandomState(step), [1 + step % 3, 2]
    corners = random.uniform(0, 12, (sum(lengths), 2))
    truths = {
        "gt_box": np.concatenate([corners, corners + random.uniform(6, 13, corners.shape)], 1).astype("float32"),
        "gt_label": random.randint(1, CLASSES + 1, (len(corners), 1)).astype("int32"),
        "is_crowd": np.zeros((len(corners), 1), "int32"),
    }
    sequences = {name: fluid.create_lod_tensor(rows, [lengths], fluid.CPUPlace()) for name, rows in truths.items()}
    return {**images(2, 32, 32 + 8 * (step % 2), step), **sequences}


def train_and_detect(fluid, folder=None):
    """Five losses and the trained model's detections at another size, and a function that detects in any feed."""
    L, main, startup, scope = fluid.layers, fluid.Program(), fluid.Program(), fluid.Scope()
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        im_info = fluid.data("im_info", [None, 3])
        heads = _heads(fluid, fluid.data("image", [None, 3, None, None]))
        testing = main.clone(for_test=True)
        loss = _loss(fluid, heads, im_info)
        rate = L.linear_lr_warmup(L.piecewise_decay([3], [0.004, 0.002]), 2, 0.001, 0.004)
        fluid.optimizer.Momentum(rate, 0.9, regularization=fluid.regularizer.L2Decay(1e-4)).minimize(loss)
    with fluid.program_guard(testing, startup), fluid.unique_name.guard("test"):
        offsets, logits, anchors, _ = ([testing.global_block().var(x.name) for x in parts] for parts in heads)
        chances, im_info = [L.sigmoid(each) for each in logits], testing.global_block().var("im_info")
        found = L.retinanet_detection_output(offsets, chances, anchors, im_info, 0.05, 30, 12, 0.5)
    executor = fluid.Executor(fluid.CPUPlace())

    def detect(feed):
        with fluid.scope_guard(scope):
            return as_arrays(executor.run(testing, feed, [found], return_numpy=False), "detections ")

    with fluid.scope_guard(scope):
        executor.run(startup)
        set_weights(fluid, main, 0.25)
        for name in [each.name for each in main.global_block().all_parameters() if "batch_norm" in each.name]:
            if name.endswith(("w_0", "w_2")):  # scales and variances
                scope.find_var(name).get_tensor().set(np.ones(WIDTH, "float32"), fluid.CPUPlace())
        losses = [executor.run(main, _batch(fluid, step), [loss])[0] for step in range(5)]
        if folder is not None:
            fluid.io.save_inference_model(folder, ["image", "im_info"], [found], executor, testing)
    return {"losses": np.array(losses), **detect(images(2, 48, 40))}, detect
