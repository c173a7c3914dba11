"""The Predictor, and each of its passes against the plain interpreter."""

import concurrent.futures

import numpy as np
import pytest

import dualmode as paddle
from dualmode import nn
from dualmode.errors import KernelFault, SpecError
from dualmode.formats.loading import read_model
from dualmode.inference import Config, Predictor, create_predictor, passes
from dualmode.runtime.compiler import compile_count
from dualmode.static import InputSpec

IMAGES = [InputSpec([None, 4, 5, 5], name="image")]


def served(target, specs):
    paddle.jit.save(target, "model", specs, check=False)
    return create_predictor(Config("model.pdmodel", "model.pdiparams"))


def images(rows):
    return np.random.default_rng(rows).normal(size=(rows, 4, 5, 5)).astype("float32")


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2D(4, 6, 3, groups=2), nn.BatchNorm2D(6))
        self.shared, self.beside = nn.Conv2D(6, 6, 1, bias_attr=False), nn.BatchNorm2D(6)
        self.across = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm2D(6))  # it normalises another axis than Linear makes
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(54, 8), nn.BatchNorm1D(8))
        self.table = self.create_parameter([2, 8])
        for parameter in self.parameters():
            parameter.set_value(paddle.uniform(parameter.shape, min=0.2, max=1.0))

    def forward(self, image):
        x = self.shared(self.first(image))
        x = self.head(self.across(self.beside(x) + x))
        return paddle.matmul(x, self.table.tanh(), transpose_y=True)


def count(function, op):
    return sum(node.op.name == op for node in function.graph.nodes)


@pytest.mark.parametrize("last", range(len(passes.PASSES)), ids=[each.__name__ for each in passes.PASSES])
def test_a_pass_changes_the_graph_and_not_the_answer(last, op_by_op):
    paddle.jit.save(Net(), "inner", IMAGES, check=False)
    inner = paddle.jit.load("inner")
    paddle.jit.save(lambda image: inner(image) - inner(image * 2) * 3, "model", IMAGES, check=False)
    plain = read_model("model").methods["forward"].variants["eval"].function
    before, after = (passes.optimised(plain, passes.PASSES[:end]) for end in (last, last + 1))
    op, was, now = [("run_program", 2, 0), ("tanh", 2, 0), ("batch_norm", 8, 4), ("conv", 4, 0)][last]
    assert (count(before, op), count(after, op)) == (was, now)
    x = paddle.to_tensor(images(3))
    np.testing.assert_allclose(after([x])[0], plain([x])[0], rtol=1e-4)


def test_new_batch_sizes_share_compiled_code(compiled):
    net = nn.Sequential(
        nn.Conv2D(4, 2, 3), nn.BatchNorm2D(2), nn.ReLU(), nn.Flatten(), nn.Linear(18, 3), nn.Softmax()
    ).eval()
    wanted, predictor = net(paddle.to_tensor(images(16))).numpy(), served(net, IMAGES)
    predictor.warmup([(rows, 4, 5, 5) for rows in (8, 12, 16)])
    compiles = compile_count()
    for rows in range(5, 17):
        np.testing.assert_allclose(predictor(images(16)[:rows]), wanted[:rows], rtol=1e-4)
    assert compile_count() == compiles


@pytest.mark.parametrize(
    "function",
    [lambda x: x - x.mean(0), lambda x: x / x.shape[0], lambda x: x.flip(0), lambda x: x @ x.T, lambda x: x[-2:]],
)
def test_a_batch_whose_rows_meet_is_never_padded(function, engine):
    x = np.arange(10, dtype="float32").reshape(5, 2)
    np.testing.assert_allclose(served(function, [InputSpec([None, 2])])(x), function(paddle.to_tensor(x)), rtol=1e-5)


def test_a_bad_request_harms_no_other(engine):
    table = nn.Embedding(5, 2)
    predictor = served(table, [InputSpec([None, 2], "int64", "words")])
    words, output = predictor.get_input_handle("words"), predictor.get_output_handle(predictor.get_output_names()[0])
    for bad, error, message in [([[1, 2, 3]], SpecError, "'words'.*axis 1"), ([[1, 9]], KernelFault, "9")]:
        words.copy_from_cpu(np.array([[0, 4]]))
        predictor.run()
        np.testing.assert_array_equal(output.copy_to_cpu()[0], table.weight.numpy()[[0, 4]])
        words.copy_from_cpu(np.array(bad))
        with pytest.raises(error, match=message):
            predictor.run()
        with pytest.raises(RuntimeError, match="no value"):
            output.copy_to_cpu()


@pytest.mark.parametrize("function", [lambda x: x * 2, lambda x: x[x > -1] * 2], ids=["compiled", "host_driven"])
def test_threads_get_their_own_answers(function, engine):
    predictor = served(function, [InputSpec([None], name="x")])
    given, answer = predictor.get_input_handle("x"), predictor.get_output_handle("fetch_name_0")

    def ask(number):
        given.copy_from_cpu(np.full(1 + number % 3, number, "float32"))
        predictor.run()
        return answer.copy_to_cpu().tolist()

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(200))) == [[2 * number] * (1 + number % 3) for number in range(200)]


def test_the_plain_call_keeps_names_and_nests():
    paddle.jit.save(lambda a, b: {"sum": a + b, "rows": a.shape[0]}, "model", [InputSpec([None])] * 2, metadata="hi")
    predictor = Predictor("model")
    result = predictor(b=[1.0, 2.0], a=[3.0, 4.0])
    assert (result["sum"].tolist(), result["rows"], predictor.metadata) == ([4, 6], 2, "hi")
    assert predictor.clone()._router is predictor._router


def test_random_draws_stay_fresh():
    predictor = served(lambda x: x + paddle.rand([4]), [InputSpec([4])])
    assert len({predictor(np.zeros(4, "float32")).tobytes() for _ in range(3)}) == 3


def test_options_that_would_change_results_raise():
    with pytest.raises(NotImplementedError):
        Config().enable_tensorrt_engine(precision_mode=Config.Precision.Half)
    with pytest.raises(NotImplementedError):
        Config().enable_mkldnn_bfloat16()
