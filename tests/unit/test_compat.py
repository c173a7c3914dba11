import ast
import importlib
import operator
import os
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import dualmode
from dualmode import cli, compat
from dualmode.compat.lookup import lacking_part, load
from dualmode.compat.paths import MIRRORS, NAMES
from dualmode.compat.scanning import paddle_names


@pytest.fixture
def without_alias(monkeypatch):
    """Leaves no trace of `paddle` for later tests."""
    for name in ("meta_path", "path", "argv"):
        monkeypatch.setattr(sys, name, list(getattr(sys, name)))
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] == "paddle"]:
        del sys.modules[name]


@pytest.mark.parametrize("path", ["", ".nn", ".nn.functional", ".nn.layer.activation", ".base.param_attr", ".fft"])
def test_the_alias_gives_the_very_same_module(without_alias, path):
    compat.install()
    own = importlib.import_module(f"dualmode{path}")
    assert importlib.import_module(f"paddle{path}") is own
    assert own.__name__ == own.__spec__.name == f"dualmode{path}"


def test_deep_paths_lead_to_the_public_objects(without_alias):
    compat.install()
    from paddle.base.param_attr import ParamAttr
    from paddle.nn.layer.activation import ReLU
    from paddle.tensor.math import add

    assert (ParamAttr, ReLU, add) == (dualmode.ParamAttr, dualmode.nn.ReLU, dualmode.add)


def test_importing_a_module_keeps_the_function_of_its_name(without_alias):
    compat.install()
    from paddle.vision.models.alexnet import alexnet

    assert dualmode.vision.models.alexnet is alexnet


def test_what_is_missing_is_named(without_alias):
    compat.install()
    with pytest.raises(ModuleNotFoundError, match=r"dualmode lacks the module paddle\.nowhere"):
        importlib.import_module("paddle.nowhere")
    with pytest.raises(AttributeError, match=r"dualmode lacks paddle\.nn\.Nothing"):
        _ = dualmode.nn.Nothing


def test_installing_twice_adds_one_finder(without_alias):
    before = len(sys.meta_path)
    compat.install()
    compat.install()
    assert len(sys.meta_path) == before + 1


def test_another_paddle_is_never_replaced(without_alias):
    sys.modules["paddle"] = types.ModuleType("paddle")
    with pytest.raises(RuntimeError, match="imported already"):
        compat.install()


def test_every_listed_path_leads_somewhere():
    assert [path for path in MIRRORS if load(path) is None] == []
    names = [
        ".".join(filter(None, ["paddle", path, word.partition("=")[0]]))
        for path, sources in NAMES.items()
        for words in sources.values()
        for word in words.split()
    ]
    assert list(filter(lacking_part, names)) == []


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("import paddle.nn.functional as F\nF.relu(x)", ["paddle.nn.functional", "paddle.nn.functional.relu"]),
        ("from dualmode import nn as n\nn.Linear", ["paddle.nn", "paddle.nn.Linear"]),
        ("from paddle import nn\ndef f(nn): nn.other", ["paddle.nn"]),
        ("import paddle\npaddle.patched = 1", ["paddle"]),
        ("from .paddle import x\nimport paddlenlp\npaddlenlp.y", []),
    ],
)
def test_scanning_follows_imports_and_scopes(source, names):
    assert [name for _, name in paddle_names(ast.parse(source))] == names


def test_check_lists_what_is_lacking_and_runs_nothing(capsys):
    Path("src/.hidden").mkdir(parents=True)
    Path("src/.hidden/skipped.py").write_text("import paddle.skipped")
    Path("src/model.py").write_text("import paddle\nopen('ran', 'w')\npaddle.nn.Linear\npaddle.nn.Nothing(1)")
    assert cli.main(["check", "src"]) == 1
    assert capsys.readouterr().out.splitlines() == [
        "src/model.py:4: dualmode lacks paddle.nn.Nothing",
        "Files checked: 1. Paddle names used: 3. Lacking: 1.",
    ]
    assert not Path("ran").exists()


@pytest.mark.parametrize(("source", "status"), [("import paddle\npaddle.add", 0), ("def broken(", 2), (None, 2)])
def test_check_passes_only_what_it_has_read(source, status):
    if source:
        Path("model.py").write_text(source)
    assert cli.main(["check", "."]) == status


def test_a_missing_script_is_a_usage_error(capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main(["run", "absent.py"])
    assert "absent.py does not exist" in capsys.readouterr().err


def test_run_behaves_like_python():
    Path("project").mkdir()
    Path("project/neighbour.py").write_text("import paddle")
    script = "import sys, neighbour\nprint(__name__, neighbour.paddle.__name__, *sys.argv)\nsys.exit(3)"
    Path("project/train.py").write_text(script)
    command = [sys.executable, "-m", "dualmode", "run", "project/train.py", "--help", "-x"]
    environment = {**os.environ, "PYTHONPATH": str(Path(dualmode.__file__).parent.parent)}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
    assert (done.returncode, done.stdout) == (3, "__main__ dualmode project/train.py --help -x\n")


@pytest.mark.parametrize(
    "path",
    "ops ops.registry ir eager runtime capture formats.paddle foundation cli core.tensor compat.lookup".split(),  # noqa: SIM905
)
def test_our_machinery_is_not_paddles(without_alias, path):
    compat.install()
    load(path)  # being loaded changes nothing
    with pytest.raises(ModuleNotFoundError, match="dualmode lacks the module"):
        importlib.import_module(f"paddle.{path}")
    Path("model.py").write_text(f"import paddle\npaddle.{path}")
    assert cli.main(["check", "model.py"]) == 1


def test_check_accepts_our_own_public_names():
    Path("model.py").write_text("import dualmode as d\nd.compat.install, d.errors.ShapeError, d.core.EOFException")
    assert cli.main(["check", "model.py"]) == 0


def test_special_random_and_compat_hold_paddles_names(without_alias):
    compat.install()
    from paddle.random import initial_seed
    from paddle.special import expm1, logsumexp, softmax

    dualmode.seed(7)
    x = dualmode.rand([3])
    assert initial_seed() == 7
    np.testing.assert_allclose(expm1(x).numpy(), np.expm1(x.numpy()), rtol=1e-6)
    np.testing.assert_allclose(logsumexp(x).numpy(), np.log(np.exp(x.numpy()).sum()), rtol=1e-6)
    np.testing.assert_allclose(softmax(x, dim=0).numpy(), np.exp(x.numpy()) / np.exp(x.numpy()).sum(), rtol=1e-6)
    for name in ("special.erf", "random.randn", "compat.argsort"):
        with pytest.raises(AttributeError, match=f"dualmode lacks paddle.{name}"):
            operator.attrgetter(name)(dualmode)
