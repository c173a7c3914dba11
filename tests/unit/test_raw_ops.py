import numpy as np
import pytest
from dualmode.common_ops_import import LayerHelper

import dualmode as dm
from dualmode.distributed import fleet

BOXES = np.array([[[0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30]]], "float32")
SCORES = np.array([[[0.8, 0.9, 0.7]]], "float32")


def test_legacy_argsort_gives_values_with_gradients_and_places():
    x = dm.to_tensor([1.0, 3.0, 2.0], stop_gradient=False)
    values, order = dm._legacy_C_ops.argsort(x, "axis", 0, "descending", True)
    (values * dm.to_tensor([1.0, 2.0, 3.0])).sum().backward()
    assert (values.tolist(), order.tolist(), x.grad.tolist()) == ([3, 2, 1], [1, 2, 0], [3, 1, 2])
    with pytest.raises(NotImplementedError, match="sideways=1"):
        dm._legacy_C_ops.argsort(x, "sideways", 1)


def test_multiclass_nms3():
    boxes, scores = dm.to_tensor(BOXES), dm.to_tensor(SCORES)
    found, index, counts = dm._C_ops.multiclass_nms3(boxes, scores, None, 0.1, 10, 10, 0.5, False, 1.0, -1)
    np.testing.assert_allclose(found, [[0, 0.9, 1, 1, 10, 10], [0, 0.7, 20, 20, 30, 30]], rtol=1e-6)
    assert (index.tolist(), counts.tolist()) == ([[1], [2]], [2])


def test_legacy_results_come_in_the_legacy_order():
    boxes, counts = dm.to_tensor([[0.0, 0, 224, 224], [0, 0, 50, 50]]), dm.to_tensor([2], "int32")
    attrs = "min_level", 3, "max_level", 4, "refer_level", 4, "refer_scale", 224, "pixel_offset", False
    shares, restore, numbers = dm._legacy_C_ops.distribute_fpn_proposals(boxes, counts, 2, 2, *attrs)
    assert [each[0, 2].item() for each in shares] == [50, 224]
    assert (restore.tolist(), [each.tolist() for each in numbers]) == ([[1], [0]], [[1], [1]])


def suppressed(boxes, scores):
    helper = LayerHelper("matrix_nms", **locals())
    found = helper.create_variable_for_type_inference(helper.input_dtype("boxes"))
    counts = helper.create_variable_for_type_inference("int32")
    attrs = {"score_threshold": 0.1, "post_threshold": 0.5, "nms_top_k": 9, "keep_top_k": 9, "background_label": -1}
    helper.append_op("matrix_nms", {"BBoxes": boxes, "Scores": scores}, {"Out": found, "RoisNum": counts}, attrs)
    found.stop_gradient = True
    return found[:, 1], counts


def in_a_program(*tensors):
    dm.enable_static()
    try:
        with dm.static.program_guard(program := dm.static.Program()):
            results = suppressed(dm.static.data("a", [1, -1, 4]), dm.static.data("b", [1, 1, -1]))
        return dm.static.Executor().run(program, {"a": BOXES, "b": SCORES}, list(results))
    finally:
        dm.disable_static()


@pytest.mark.parametrize("call", [suppressed, dm.jit.to_static(suppressed), in_a_program])
def test_layer_helper_adds_an_op_by_name(call):
    scores, counts = call(dm.to_tensor(BOXES), dm.to_tensor(SCORES))
    np.testing.assert_allclose(scores, [0.9, 0.7], rtol=1e-6)
    assert counts.tolist() == [2]


def test_layer_helper_names_an_op_that_is_lacking():
    with pytest.raises(NotImplementedError, match="op faster_tokenizer"):
        LayerHelper("any").append_op("faster_tokenizer")


def test_a_named_stream_has_its_own_position():
    tracker = fleet.meta_parallel.RNGStatesTracker()
    tracker.add("own", 5)
    saved = tracker.get_states_tracker()
    dm.seed(1)
    main, own = [], []
    for _ in range(2):
        main.append(dm.rand([2]))
        with tracker.rng_state("own"):
            own.append(dm.rand([2]))
    for seed, drawn in ((1, main), (5, own)):
        dm.seed(seed)
        assert [each.tolist() for each in drawn] == [dm.rand([2]).tolist() for _ in range(2)]
    tracker.set_states_tracker(saved)
    with tracker.rng_state("own"):
        assert dm.rand([2]).tolist() == own[0].tolist()
