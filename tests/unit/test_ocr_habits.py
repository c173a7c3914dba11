"""What PaddleOCR's models and inference scripts count on."""

import tracemalloc

import numpy as np
import pytest

import dualmode as paddle


@pytest.mark.parametrize("format", ["dualmode", "paddle"])
def test_a_predictor_numbers_a_dict_s_results_by_sorted_key(format):
    def head(x):
        return {"score": x + 1, "geometry": [{"top": x + 2, "left": x + 3}, x + 4]}

    paddle.jit.save(head, "model", [paddle.static.InputSpec([1])], format=format)
    predictor = paddle.inference.Predictor("model")
    predictor.get_input_handle("x").copy_from_cpu(np.zeros(1, "float32"))
    predictor.run()
    handles = map(predictor.get_output_handle, predictor.get_output_names())
    assert [each.copy_to_cpu().item() for each in handles] == [3, 2, 4, 1]


def test_a_loaded_model_s_dict_keeps_its_own_order_and_its_writes():
    class Counting(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", paddle.zeros([1]))

        def forward(self, x):
            self.calls.add_(paddle.ones([1]))
            return {"sum": x.sum() + self.calls, "rows": x.shape[0], "mixed": {"a": x.max(), 0: x.min()}}

    paddle.jit.save(Counting(), "model", [paddle.static.InputSpec([None])])
    loaded, x = paddle.jit.load("model"), paddle.to_tensor([10.0, 30.0])
    loaded(x)
    found = loaded(x)
    assert list(found) == ["sum", "rows", "mixed"]
    assert [found["sum"].item(), found["rows"], found["mixed"]["a"].item(), found["mixed"][0].item()] == [42, 2, 30, 10]


def test_a_decoder_is_checked_without_a_tape_of_its_steps(capsys):
    class Decoder(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.score = paddle.nn.Linear(2, 2)

        def forward(self, x):
            for _ in range(3):
                x = self.score(x)
            if paddle.in_dynamic_mode():
                print("free" if x.stop_gradient else "taped")
            return x

    paddle.jit.save(Decoder(), "model", [paddle.static.InputSpec([None, 2])])
    assert set(capsys.readouterr().out.split()) == {"free"}


def test_a_model_that_asks_whether_gradients_are_on_is_checked_as_it_was_captured():
    def scaled(x):
        return x * (2 if paddle.is_grad_enabled() else 3)

    paddle.jit.save(scaled, "model", [paddle.static.InputSpec([1])])
    assert paddle.jit.load("model")(paddle.ones([1])).item() == 2


def test_a_transposed_convolution_s_weight_gets_its_gradient_in_little_memory():
    generator = np.random.default_rng(0)
    x, slope = generator.random((2, 3, 48, 48)), generator.random((2, 2, 96, 96))
    weight = paddle.to_tensor(np.zeros((3, 2, 2, 2)), stop_gradient=False)
    y = paddle.nn.functional.conv2d_transpose(paddle.to_tensor(x), weight, stride=2)
    tracemalloc.start()
    try:
        (y * paddle.to_tensor(slope)).sum().backward()
        found, peak = weight.grad.numpy(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(found, np.einsum("nchw,nohiwj->coij", x, slope.reshape(2, 2, 48, 2, 48, 2)))
    assert peak < 50e6
