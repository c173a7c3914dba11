"""What the code of detectors does, and other models' seldom."""

import numpy as np
import pytest

import dualmode as dm
from dualmode.foundation import sizes
from dualmode.ir import shapes
from dualmode.ir.graph import Aval
from dualmode.ops import shaping
from dualmode.static import InputSpec
from dualmode.vision import ops


def served_on_onnxruntime(path, *arrays):
    config = dm.inference.Config(path)
    config.set_engine("onnxruntime")
    return [each.numpy() for each in dm.inference.create_predictor(config).run(list(map(dm.to_tensor, arrays)))]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"pixel_offset": True, "post_nms_top_n": 3}, {"nms_thresh": 0.0}, {}])
def test_proposals_are_exported(tmp_path, options):
    generator = np.random.default_rng(0)
    corners = generator.uniform(0, 8, (2, 2, 3, 2))
    anchors = dm.to_tensor(np.concatenate([corners, corners + 9], -1), "float32")

    def propose(scores, deltas, images):
        limits = {"pre_nms_top_n": 9, "min_size": 4, "return_rois_num": True, **options}
        return ops.generate_proposals(scores, deltas, images, anchors, dm.ones_like(anchors), **limits)

    specs = [InputSpec([None, 3, 2, 2]), InputSpec([None, 12, 2, 2]), InputSpec([None, 2])]
    for format in ("paddle", "dualmode"):
        dm.jit.save(propose, tmp_path / format, specs, format=format, check=False)
    arrays = [generator.normal(0, 0.3, (3, *spec.shape[1:])).astype("float32") for spec in specs[:2]]
    arrays.append(np.float32([[20, 20], [2, 2], [12, 30]]))  # the second image is too small for any box
    wanted = propose(*map(dm.to_tensor, arrays))
    assert wanted[2][1] == 1 < wanted[2][0]
    loaded = dm.jit.load(tmp_path / "paddle")(*map(dm.to_tensor, arrays))
    for found in (loaded, served_on_onnxruntime(tmp_path / "dualmode", *arrays)):
        for got, want in zip(found, wanted, strict=True):
            np.testing.assert_allclose(got, want, atol=1e-5)


def greedy(boxes, order, limit, eta):
    kept = []
    for at in order:
        shared = (np.minimum(boxes[at, 2:], boxes[kept, 2:]) - np.maximum(boxes[at, :2], boxes[kept, :2])).clip(0)
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
        if np.all(shared.prod(1) / (areas[at] + areas[kept] - shared.prod(1)) <= limit):
            kept.append(at)
            limit *= eta if limit > 0.5 else 1
    return kept


@pytest.mark.parametrize(("most", "eta"), [(-1, 1.0), (7, 1.0), (90, 0.99)])
def test_suppression_of_many_boxes_with_tied_scores(most, eta):
    generator = np.random.default_rng(0)
    corners = generator.uniform(0, 30, (200, 2))
    boxes = np.concatenate([corners, corners + generator.uniform(8, 12, (200, 2))], 1).astype("float32")
    scores = generator.integers(0, 32, (3, 200)).astype("float32") / 32
    rows = [
        (label, own[at], *boxes[at])
        for label, own in enumerate(scores)
        for at in greedy(boxes, [at for at in np.argsort(-own, kind="stable")[:170] if own[at] > 0.1], 0.7, eta)
    ]
    best = sorted(rows, key=lambda row: -row[1])[: None if most < 0 else most]
    given = dm.to_tensor(boxes[None]), dm.to_tensor(scores[None])
    found = dm._C_ops.multiclass_nms3(*given, None, 0.1, 170, most, 0.7, True, eta, -1)[0]
    np.testing.assert_array_equal(found, np.float32(sorted(best, key=lambda row: row[0])))


def test_open_sizes_are_broadcast_without_a_search(monkeypatch):
    monkeypatch.setattr(shapes, "_probe", None)

    def overlap(first, second, limits):
        return dm.where(first > second, first, limits)

    specs = [InputSpec([None, 1, None]), InputSpec([None, 3, None]), InputSpec([4])]
    (result,) = dm.jit.to_static(overlap, specs).outputs
    assert list(result.shape) == [-1, 3, 4]


def test_an_op_is_not_traced_again_for_other_open_sizes(monkeypatch):
    def forecasts():
        rows, columns = sizes.unknown(), sizes.unknown()
        given = [Aval((rows, 3), np.dtype("float32")), Aval((2 * columns, 3), np.dtype("float32"))]
        return shapes.forecast(shaping.concat, given, (("axis", 0),))[0].shape, (rows + 2 * columns, 3)

    forecasts()
    monkeypatch.setattr(shapes, "_evaluated", None)
    found, wanted = forecasts()
    assert found == wanted


def test_code_for_one_image_is_saved_with_an_open_batch(tmp_path):
    def areas(masks):
        return dm.concat([masks.squeeze([0]).sum([1, 2]), dm.zeros([1])])

    dm.jit.save(areas, tmp_path / "model", [InputSpec([None, 2, None, None])])
    saved = dm.jit.load(tmp_path / "model")
    assert saved(dm.ones([1, 2, 3, 5])).tolist() == [15, 15, 0]
    with pytest.raises(ValueError, match="size 1"):
        saved(dm.ones([2, 2, 3, 5])).tolist()


def test_boxes_are_split_by_a_list_with_a_size_for_each_image(tmp_path):
    def sums(rows, counts):
        pieces = rows.split([int(count) for count in counts])
        return dm.stack([piece.sum() for piece in pieces])

    dm.jit.save(sums, tmp_path / "model", [InputSpec([6, 2]), InputSpec([None], "int64")], check=False)
    saved, rows = dm.jit.load(tmp_path / "model"), dm.arange(12.0).reshape([6, 2])
    assert saved(rows, dm.to_tensor([1, 0, 5])).tolist() == [1, 0, 65]
    assert saved(rows, dm.to_tensor([-1, 1])).tolist() == [45, 21]
    with pytest.raises(ValueError, match="do not add up"):
        saved(rows, dm.to_tensor([1, 2])).tolist()


@pytest.mark.parametrize(
    ("other", "overlap"),
    [
        ([1, 0, 2, 1, 1, 2, 0, 1], 1 / 2),
        ([3, 1, 2, 0, 1, 1, 2, 2], 1 / 5),  # the other way round
        ([0, 0, 4, 0, 1, 1, 0, 4], 2 / 3 * 4 / (8 - 2 / 3 * 4)),  # not convex
    ],
)
def test_rotated_boxes_are_suppressed_as_polygons(other, overlap):
    boxes, scores = dm.to_tensor([[[0, 0, 2, 0, 2, 2, 0, 2], other]], "float32"), dm.to_tensor([[[0.5, 0.75]]])
    for limit, kept in ((overlap - 1e-4, [1]), (overlap + 1e-4, [1, 0])):
        found, index, _ = dm._C_ops.multiclass_nms3(boxes, scores, None, 0.1, -1, -1, limit, False, 1.0, -1)
        assert index.flatten().tolist() == kept
        assert found[0].tolist() == [0, 0.75, *other]
