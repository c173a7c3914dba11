"""What PaddleClas and PaddleSeg rely on."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dualmode as paddle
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
