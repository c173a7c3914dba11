import importlib.metadata
import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import dualmode as paddle
from dualmode import cli
from dualmode.formats.paddle import model as paddle_reader

SPECS = [paddle.static.InputSpec([None, 3])]


def test_a_script_and_its_subprocess_both_get_dualmode_and_save_paddle_s_files():
    Path("child.py").write_text(
        "import paddle.nn.functional\n"
        "paddle.jit.save(paddle.nn.Linear(3, 2), 'model', [paddle.static.InputSpec([2, 3])], check=False)\n"
    )
    Path("parent.py").write_text("import subprocess, sys\nsubprocess.run([sys.executable, 'child.py'], check=True)\n")
    subprocess.run([sys.executable, "-m", "dualmode", "run", "parent.py"], check=True)
    assert {"model.dualmode", "model.pdmodel", "model.pdiparams"} <= set(os.listdir())


def test_both_formats_hold_the_model_and_ours_is_opened_without_a_warning():
    paddle.set_flags({"FLAGS_save_both_formats": True})
    net, x = paddle.nn.Linear(3, 2), paddle.rand([4, 3])
    paddle.jit.save(net, "model", SPECS, metadata={"kept": 1})
    with warnings.catch_warnings(action="error"):
        assert paddle.jit.load("model").metadata == paddle.inference.Predictor("model.pdmodel").metadata == {"kept": 1}
    theirs = paddle.jit.TranslatedLayer(paddle_reader.read(Path("model.pdmodel")))
    np.testing.assert_allclose(theirs(x).numpy(), net(x).numpy(), atol=1e-6)
    paddle.jit.save(net, "alone", SPECS, format="dualmode")
    assert not Path("alone.pdmodel").exists()


def test_a_model_that_paddle_cannot_hold_is_still_found_under_its_names():
    paddle.set_flags({"FLAGS_save_both_formats": True})
    with pytest.warns(UserWarning, match="only dualmode opens it.*svdvals"):
        paddle.jit.save(lambda x: paddle.linalg.svdvals(x), "model", [paddle.static.InputSpec([3, 3])])
    os.remove("model.dualmode")
    predictor = paddle.inference.create_predictor(paddle.inference.Config("model.pdmodel", "model.pdiparams"))
    np.testing.assert_allclose(predictor(np.diag([1, 3, 2]).astype("float32")), [3, 2, 1])


def test_alias_satisfies_pip_and_leaves_a_real_paddle_alone(capsys):
    assert cli.main(["alias", "--into", "site"]) == cli.main(["alias", "--into", "site"]) == 0
    (found,) = importlib.metadata.distributions(name="paddlepaddle", path=["site"])
    assert found.version == "3.3.1" and all(found.locate_file(each).is_file() for each in found.files)
    assert {path.name for path in Path("site").rglob("*") if path.is_file()} == {each.name for each in found.files}
    Path("real/paddle").mkdir(parents=True)
    with pytest.raises(SystemExit):
        cli.main(["alias", "--into", "real"])
    assert "real Paddle is installed" in capsys.readouterr().err and os.listdir("real") == ["paddle"]
