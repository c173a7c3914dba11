import numpy as np
import pytest

import dualmode as paddle
from dualmode.static import InputSpec


@pytest.mark.parametrize("name", ["IrGuard", "OldIrGuard"])
def test_a_guard_records_ops_and_gives_the_mode_back(name):
    guard = getattr(paddle.pir_utils, name)
    with pytest.raises(KeyError), guard():
        with guard():
            assert not paddle.in_dynamic_mode()
        assert not paddle.in_dynamic_mode()
        raise KeyError
    assert paddle.in_dynamic_mode()


def test_the_eager_guards_keep_the_mode():
    with (
        paddle.pir_utils.DygraphOldIrGuard(),
        paddle.pir_utils.DygraphPirGuard(),
        paddle.base.framework._stride_in_no_check_dy2st_diff(),
    ):
        assert paddle.in_dynamic_mode()


def test_a_layer_is_rolled_back_and_saved_under_the_old_guard(tmp_path):
    layer, spec = paddle.nn.Linear(3, 2), [InputSpec([None, 3])]
    paddle.jit.to_static(layer, spec).forward.rollback()
    with paddle.pir_utils.OldIrGuard():
        paddle.jit.save(paddle.jit.to_static(layer, spec), str(tmp_path / "model"))
    x = np.arange(6, dtype="float32").reshape(2, 3)
    got = paddle.jit.load(str(tmp_path / "model"))(paddle.to_tensor(x))
    np.testing.assert_allclose(got, x @ layer.weight.numpy() + layer.bias.numpy(), atol=1e-5)


def test_a_loop_may_declare_the_sizes_that_grow():
    def repeated(row, count):
        turn, rows = paddle.full([], 0), row
        while turn < count:
            paddle.jit.api.set_dynamic_shape(rows, [-1, -1])
            rows = paddle.concat([rows, rows[:, -1:] + 1], 1)
            turn += 1
        return rows

    captured = paddle.jit.to_static(repeated, full_graph=True)
    assert captured(paddle.zeros([1, 1]), paddle.to_tensor(3.0)).tolist() == [[0, 1, 2, 3]]
