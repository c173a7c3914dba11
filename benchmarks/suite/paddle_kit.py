"""The models on Paddle's API, which both dualmode and Paddle run."""

import contextlib
import functools
import tempfile
from pathlib import Path

import numpy as np
from models import RATE, SERVING_THREADS, Weights


class Kit:
    def __init__(self, paddle, dropout):
        self.paddle, self.nn, self.draw = paddle, paddle.nn, Weights()
        F = paddle.nn.functional
        self.relu, self.gelu, self.sigmoid, self.tanh, self.softmax = F.relu, F.gelu, F.sigmoid, F.tanh, F.softmax
        self.batch_norm, self.layer_norm, self.max_pool = self.nn.BatchNorm2D, self.nn.LayerNorm, self.nn.MaxPool2D
        self.dropout, self.permute = functools.partial(self.nn.Dropout, dropout), paddle.transpose
        self.image, self.flatten = lambda x: x, lambda x: x.flatten(1)
        self.global_pool = lambda x: F.adaptive_avg_pool2d(x, 1).flatten(1)
        self.per_channel, self.concat = lambda x: x.unsqueeze([2, 3]), lambda items: paddle.concat(items, 1)

    def module(self, function, *parts):
        class Module(self.nn.Layer):
            def forward(self, x):
                return function(parts, x)

        module = Module()
        for number, part in enumerate(parts):
            if isinstance(part, self.nn.Layer):
                module.add_sublayer(str(number), part)
        return module

    def given(self, array):
        return self.paddle.ParamAttr(initializer=self.nn.initializer.Assign(array))

    def linear(self, inputs, outputs):
        return self.nn.Linear(inputs, outputs, self.given(self.draw(inputs, outputs, fan_in=inputs)))

    def conv(self, inputs, outputs, size, stride=1, groups=1, bias=False):
        weight = self.given(self.draw(outputs, inputs // groups, size, size, fan_in=inputs // groups * size**2))
        options = {"groups": groups, "weight_attr": weight, "bias_attr": None if bias else False}
        return self.nn.Conv2D(inputs, outputs, size, stride, size // 2, **options)

    def embedding(self, rows, width, sparse=False):
        table = self.draw(rows, width, fan_in=1)
        if not self.paddle.in_dynamic_mode():
            return self.nn.Embedding(rows, width, sparse=sparse, weight_attr=self.given(table))
        layer = self.nn.Embedding(rows, width, sparse=sparse)
        layer.weight.set_value(table)  # Paddle's Assign makes a Python list of the table
        return layer

    def lstm(self, inputs, hidden):
        arrays = [*self.draw.lstm(inputs, hidden), *np.zeros((2, 4 * hidden), "float32")]
        names = "weight_ih_attr", "weight_hh_attr", "bias_ih_attr", "bias_hh_attr"
        layer = self.nn.LSTM(inputs, hidden, **dict(zip(names, map(self.given, arrays), strict=True)))
        return self.module(lambda parts, x: parts[0](x)[0], layer)


def _optimizer(paddle, workload, parameters=None):
    kind = {"adam": paddle.optimizer.Adam, "momentum": paddle.optimizer.Momentum, "sgd": paddle.optimizer.SGD}
    return kind[workload.optimizer](RATE, parameters=parameters)


def _spec(paddle, workload):
    return [None, *workload.sample], "int64" if workload.words else "float32"


def eager(paddle, workload, dropout, converts=False, in_bfloat16=False):
    net = workload.build(Kit(paddle, dropout))
    optimizer = _optimizer(paddle, workload, net.parameters())
    net = paddle.jit.to_static(net, full_graph=True) if converts else net

    precision = functools.partial(paddle.amp.auto_cast, dtype="bfloat16") if in_bfloat16 else contextlib.nullcontext

    def step(x, y):
        with precision():
            loss = paddle.nn.functional.cross_entropy(net(paddle.to_tensor(x)), paddle.to_tensor(y))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad(set_to_zero=False)
        return float(loss)

    return step


def static(paddle, workload, dropout):
    paddle.enable_static()
    scores = workload.build(Kit(paddle, dropout))(paddle.static.data("x", *_spec(paddle, workload)))
    loss = paddle.nn.functional.cross_entropy(scores, paddle.static.data("y", [None], "int64"))
    _optimizer(paddle, workload).minimize(loss)
    executor = paddle.static.Executor()
    executor.run(paddle.static.default_startup_program())
    return lambda x, y: float(executor.run(feed={"x": x, "y": y}, fetch_list=[loss])[0])


def _served(paddle, workload):
    net = workload.build(Kit(paddle, 0.0))
    net.eval()
    return net, [paddle.static.InputSpec(*_spec(paddle, workload), name="x")]


def predictors(paddle, workload):
    """A function from an input to its scores, for each of the engine's settings."""
    (net, specs), is_ours = _served(paddle, workload), paddle.__name__ == "dualmode"
    made = {}
    with tempfile.TemporaryDirectory() as folder:
        paddle.jit.save(net, f"{folder}/model", specs, **({"check": False} if is_ours else {}))
        for label in [""] if is_ours else ["oneDNN", "native"]:
            config = paddle.inference.Config(f"{folder}/model.json", f"{folder}/model.pdiparams")
            configure(config, uses_onednn=label == "oneDNN")
            made[label] = _through_handles(paddle.inference.create_predictor(config))
    return made


def configure(config, uses_onednn):
    config.disable_glog_info()
    config.enable_onednn() if uses_onednn else config.disable_onednn()
    config.set_cpu_math_library_num_threads(SERVING_THREADS)


def onnx_file(paddle, workload):
    net, specs = _served(paddle, workload)
    with tempfile.TemporaryDirectory() as folder:
        paddle.onnx.export(net, f"{folder}/model", specs, check=False)
        return Path(folder, "model.onnx").read_bytes()


def _through_handles(predictor):
    given = predictor.get_input_handle(predictor.get_input_names()[0])
    scores = predictor.get_output_handle(predictor.get_output_names()[0])

    def run(x, y):
        given.copy_from_cpu(x)
        predictor.run()
        return scores.copy_to_cpu()

    run.predictor = predictor
    return run
