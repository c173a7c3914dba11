"""The detection layers of `fluid`, and a whole RetinaNet, against what Paddle 1.8.5 gave."""

import numpy as np
import onnxruntime
import pytest

import dualmode as paddle
from dualmode import fluid
from dualmode.fluid import layers as L
from tests.detection import layer_cases, retinanet
from tests.detection.recording import RECORDED


def assert_as_recorded(name, found):
    with np.load(RECORDED) as recorded:
        wanted = {key.partition(":")[2]: recorded[key] for key in recorded if key.startswith(f"{name}:")}
    assert {key for key in found if "lengths" not in key} <= wanted.keys()
    for key, array in wanted.items():
        np.testing.assert_allclose(found[key], array, rtol=2e-4, atol=5e-5, err_msg=f"result {key}", strict=True)


SLOW = {"deformable_roi_pooling", "generate_proposal_labels", "rpn_target_assign", "ssd", "yolov3_loss"}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.slow if name in SLOW else ()) for name in layer_cases.CASES]
)
def test_layers_match_paddle(name):
    assert_as_recorded(name, layer_cases.run(fluid, name))


def test_retinanet_trains_and_detects_as_in_paddle():
    assert_as_recorded("retinanet", retinanet.train_and_detect(fluid)[0])


@pytest.mark.slow
def test_retinanet_answers_alike_in_onnx_at_unseen_sizes():
    detect = retinanet.train_and_detect(fluid, "model")[1]
    paddle.onnx.export("model", "retinanet", example_inputs=list(retinanet.images(1, 32, 32).values()))
    session = onnxruntime.InferenceSession("retinanet.onnx")
    predictor = fluid.core.create_paddle_predictor(fluid.core.AnalysisConfig("model"))
    for sizes in (1, 64, 24), (3, 40, 56):
        feed = retinanet.images(*sizes, seed=9)
        wanted = detect(feed)["detections 0"]
        assert len(wanted) == 12 * sizes[0]
        np.testing.assert_allclose(session.run(None, feed)[0], wanted, rtol=2e-4, atol=5e-5)
        (served,) = predictor.run(list(map(fluid.core.PaddleTensor, feed.values())))
        np.testing.assert_allclose(served.as_ndarray(), wanted, rtol=2e-4, atol=5e-5)
        assert served.lod == [list(range(0, len(wanted) + 1, 12))]


def test_random_samples_keep_their_quotas_and_an_image_may_have_no_objects():
    paddle.enable_static()
    given = layer_cases.Given(fluid, 0)
    anchors = [L.reshape(each, [-1, 4]) for each in given.anchors()]
    numbers = given(np.arange(120).reshape(2, 60, 1))
    truths = given(given.boxes(3), [3, 0]), given([[0]] * 3, [3, 0], dtype="int32"), given(layer_cases.IM_INFO)
    chosen, _, labels, *_ = L.rpn_target_assign(
        given.floats(2, 60, 4), numbers, *anchors, *truths, 8, -1, 0.25, 0.3, 0.1
    )
    first, second = (fluid.Executor().run(None, given.feed, [chosen, labels], return_numpy=False) for _ in range(2))
    assert first[1].recursive_sequence_lengths() == [[8, 8]]
    assert np.array(first[1]).ravel().tolist() == [1, 1] + [0] * 14
    assert len(np.unique(first[0])) == 16 and not np.array_equal(first[0], second[0])
