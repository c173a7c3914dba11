"""What PaddleClas and PaddleSeg rely on."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dualmode as paddle
import dualmode.nn.functional as F
from dualmode.inference import Config, create_predictor


@pytest.mark.parametrize("format", ["dualmode", "paddle"])
def test_a_config_takes_a_folder_and_a_prefix(tmp_path, format):
    layers = {prefix: paddle.nn.Linear(3, 2) for prefix in ("model", "inference")}
    for prefix, layer in layers.items():
        paddle.jit.save(layer, tmp_path / prefix, [paddle.static.InputSpec([None, 3])], format=format, check=False)
    rows = np.ones((2, 3), "float32")
    config = Config(str(tmp_path), "inference")
    config.set_engine("xla")
    np.testing.assert_allclose(create_predictor(config)(rows), rows @ layers["inference"].weight.numpy(), atol=1e-6)
    with pytest.raises(FileNotFoundError, match="absent"):
        create_predictor(Config(str(tmp_path), "absent"))


def test_the_working_folder_hides_no_package_from_a_script(tmp_path):
    for folder in ("tools", "packages"):
        (tmp_path / folder).mkdir()
    (tmp_path / "kit.py").write_text("print('beside')")
    (tmp_path / "local.py").write_text("print('local')")
    (tmp_path / "packages" / "kit.py").write_text("print('installed')")
    (tmp_path / "tools" / "tool.py").write_text("import kit, local")
    paths = os.pathsep.join([str(tmp_path / "packages"), str(Path(paddle.__file__).parents[1])])
    command = [sys.executable, "-m", "dualmode", "run", "tools/tool.py"]
    output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}, text=True)
    assert output.split() == ["installed", "local"]


def test_a_parameter_from_a_tensor():
    parameter = paddle.base.framework.EagerParamBase.from_tensor(tensor=0.5 * paddle.ones([2]), trainable=True)
    (parameter * parameter).sum().backward()
    assert parameter.grad.tolist() == [1, 1]
    frozen = paddle.base.framework.EagerParamBase.from_tensor(parameter, trainable=False, name="frozen")
    assert (frozen.trainable, frozen.name, frozen.tolist()) == (False, "frozen", [0.5, 0.5])


def test_an_optimizer_may_wrap_each_parameters_update():
    class Layerwise(paddle.optimizer.SGD):
        def _append_optimize_op(self, block, param_and_grad):
            parameter = param_and_grad[0]
            with block.program._optimized_guard(param_and_grad):
                self._params_name.add(parameter.name)
                paddle.assign(parameter * (1 - self._create_param_lr(param_and_grad)), parameter)
            parameter.optimize_attr["learning_rate"] *= (ratio := {"low": 0.25, "high": 1}[parameter.name])
            super()._append_optimize_op(block, param_and_grad)
            parameter.optimize_attr["learning_rate"] /= ratio

    low, high = (paddle.nn.Parameter.from_tensor(paddle.full([1], 4.0), name=name) for name in ("low", "high"))
    optimizer = Layerwise(paddle.optimizer.lr.StepDecay(0.5, 10), [low, high])
    (2 * low + 2 * high).backward()
    optimizer.step()
    assert (low.item(), high.item()) == (2 - 0.25, 2 - 1)


def test_the_hooks_of_flops_fill_a_layers_buffers(capsys):
    from dualmode.hapi.dynamic_flops import count_io_info, count_parameters, register_hooks
    from dualmode.hapi.static_flops import Table

    layer = paddle.nn.Linear(3, 2)
    for name in ("total_ops", "total_params"):
        layer.register_buffer(name, paddle.zeros([1], "int64"))
    for hook in (register_hooks[type(layer)], count_parameters, count_io_info):
        layer.register_forward_post_hook(hook)
    layer(paddle.ones([5, 3]))
    table = Table(list(layer._buffers))
    table.add_row([each.tolist() for each in layer._buffers.values()])
    table.print_table()
    assert "[30] [8] [5, 3] [5, 2]" in " ".join(capsys.readouterr().out.split())
    with pytest.raises(ValueError, match="4 columns"):
        table.add_row([1])


def test_a_decoder_returns_to_an_open_size(tmp_path):
    weight = np.arange(4, dtype="float32").reshape(1, 1, 2, 2)

    def decoded(x):
        pooled, positions = F.max_pool2d(x, 2, return_mask=True)
        grown = F.conv2d_transpose(pooled, paddle.to_tensor(weight), stride=2, output_size=x.shape[2:])
        return F.max_unpool2d(pooled, positions, 2, output_size=x.shape) + grown

    paddle.jit.save(
        decoded, tmp_path / "m", [paddle.static.InputSpec([None, 1, None, None])], format="paddle", check=False
    )
    x = np.arange(2 * 5 * 4, dtype="float32").reshape(2, 1, 5, 4)
    wanted = np.zeros_like(x)
    wanted[..., :4, :] = np.kron(x[..., 1::2, 1::2], weight + np.array([[0, 0], [0, 1]]))
    np.testing.assert_array_equal(paddle.jit.load(tmp_path / "m")(paddle.to_tensor(x)), wanted)


def test_a_batch_in_static_mode_has_a_shape_to_call():
    loader = paddle.io.DataLoader([[np.full(3, at, "float32")] for at in range(2)], batch_size=2)
    paddle.enable_static()
    try:
        with paddle.static.program_guard(program := paddle.static.Program()):
            total = paddle.static.data("x", [None, 3]).sum()
        [[batch]] = loader
        assert batch.shape() == batch.shape == [2, 3]
        assert paddle.static.Executor().run(program, {"x": batch}, [total]) == [3]
    finally:
        paddle.disable_static()
