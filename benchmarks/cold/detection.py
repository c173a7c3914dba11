"""The code around a detector, in which sizes depend on the data: its loss and its post-processing."""

import numpy as np
from seeded import random_boxes, seed_weights, uniform

SIDE, STRIDE, CLASSES = 128, 8, 20
ANCHOR_SIZES = (16, 28, 44)


def overlaps(paddle, first, second):
    """The intersection over union of each box of `first` with each of `second`."""
    top_left = paddle.maximum(first[:, None, :2], second[None, :, :2])
    bottom_right = paddle.minimum(first[:, None, 2:], second[None, :, 2:])
    shared = (bottom_right - top_left).clip(min=0).prod(axis=-1)
    first_areas, second_areas = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=-1) for boxes in (first, second))
    return shared / (first_areas[:, None] + second_areas[None, :] - shared)


def anchor_boxes():
    centres = np.arange(STRIDE / 2, SIDE, STRIDE)
    halves = [size / 2 for size in ANCHOR_SIZES]
    return np.array([[x - r, y - r, x + r, y + r] for y in centres for x in centres for r in halves], "float32")


def image_loss(paddle, predictions, anchors, boxes, labels):
    F = paddle.nn.functional
    iou = overlaps(paddle, anchors, boxes)
    best_iou, best_box = iou.max(axis=1), iou.argmax(axis=1)
    is_positive = best_iou > 0.5
    is_counted = paddle.logical_or(is_positive, best_iou < 0.4)
    objectness = F.binary_cross_entropy_with_logits(
        paddle.masked_select(predictions[:, 4], is_counted), is_positive.astype("float32")[is_counted]
    )
    positives = paddle.nonzero(is_positive).flatten()
    if positives.shape[0] == 0:
        return objectness
    matches = paddle.gather(best_box, positives)
    chosen, chosen_anchors = paddle.gather(predictions, positives), paddle.gather(anchors, positives)
    targets = paddle.gather(boxes, matches)
    anchor_sizes = chosen_anchors[:, 2:] - chosen_anchors[:, :2]
    shifts = (targets[:, :2] - chosen_anchors[:, :2]) / anchor_sizes
    scales = paddle.log((targets[:, 2:] - targets[:, :2]) / anchor_sizes)
    regression = F.smooth_l1_loss(chosen[:, :4], paddle.concat([shifts, scales], axis=1))
    return objectness + regression + F.cross_entropy(chosen[:, 5:], paddle.gather(labels, matches))


def detection_loss(paddle, rng, steps=60):
    nn, batch = paddle.nn, 2
    layers = []
    for inputs, outputs in [(3, 16), (16, 32), (32, 96)]:
        layers += [nn.Conv2D(inputs, outputs, 3, 2, 1, bias_attr=False), nn.BatchNorm2D(outputs), nn.ReLU()]
    model = seed_weights(nn.Sequential(*layers, nn.Conv2D(96, len(ANCHOR_SIZES) * (5 + CLASSES), 3, padding=1)), rng)
    optimizer = paddle.optimizer.Momentum(1e-3, parameters=model.parameters())
    anchors, losses = paddle.to_tensor(anchor_boxes()), []
    for counts in rng.permutation(np.arange(1, 121)).reshape(-1, batch)[:steps]:
        maps = model(paddle.to_tensor(uniform(rng, batch, 3, SIDE, SIDE)))
        predictions = maps.transpose([0, 2, 3, 1]).reshape([batch, -1, 5 + CLASSES])
        loss = 0
        for image, count in enumerate(counts):
            boxes = paddle.to_tensor(random_boxes(rng, count, SIDE))
            labels = paddle.to_tensor(rng.integers(0, CLASSES, count))
            loss += image_loss(paddle, predictions[image], anchors, boxes, labels) / batch
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss.item())
    return {"first and last loss": [losses[0], losses[-1]]}


def post_processing(paddle, rng, steps=1000):
    """Fill a table of detections row by row, then thin its best-scoring third by non-maximum suppression."""
    boxes, logits = paddle.to_tensor(random_boxes(rng, steps, 1)), paddle.to_tensor(uniform(rng, steps, bound=3))
    confidences = paddle.nn.functional.sigmoid(logits).unsqueeze(1)
    table = paddle.zeros([steps, 5])
    for row in range(steps):
        table[row] = paddle.concat([boxes[row] * SIDE, confidences[row]])
    _, order = paddle.topk(table[:, 4], steps // 3 + 1)
    kept = []
    while True:
        kept.append(order[0].item())
        if order.shape[0] == 1:
            break
        candidates = paddle.gather(table, order)[:, :4]
        order = order[1:][overlaps(paddle, candidates[:1], candidates[1:])[0] < 0.3]
        if order.shape[0] == 0:
            break
    detections = paddle.gather(table, paddle.to_tensor(kept))
    return {"count and sum of kept rows": [len(kept), sum(kept)], "column means": detections.mean(axis=0).tolist()}
