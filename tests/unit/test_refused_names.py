import importlib
import subprocess
import sys

import pytest

import dualmode as dm
from dualmode.cli.parser import main
from dualmode.compat.lookup import lacking_part, refusal
from dualmode.compat.refused import REFUSED


@pytest.mark.parametrize("path", REFUSED)
def test_each_refused_name_imports_and_says_why_when_called(path):
    module = importlib.import_module(f"dualmode.{path}")
    for reason, words in REFUSED[path].items():
        for name in words.replace("*", "anything").split():
            with pytest.raises(NotImplementedError) as caught:
                getattr(module, name)(1, size=2)
            assert str(caught.value) == f"{name} is not supported: {reason}"
            assert lacking_part(f"paddle.{path}.{name}") and refusal(f"paddle.{path}.{name}") == reason


def test_a_refused_class_is_a_base_like_any_other():
    from dualmode.distributed.fleet.meta_parallel import TensorParallel

    class Pipe(dm.nn.Layer, TensorParallel, metaclass=type("Meta", (type(dm.nn.Layer),), {})):
        def __init__(self):
            pass

    assert TensorParallel is dm.distributed.fleet.model.TensorParallel
    assert not isinstance(dm.nn.ReLU(), TensorParallel)
    with pytest.raises(NotImplementedError, match="whole shapes"):
        Pipe()


def test_check_tells_of_refused_names(tmp_path, capsys):
    (tmp_path / "a.py").write_text("import paddle\npaddle.sparse.nn.Conv3D\npaddle._C_ops.argsort\n")
    assert main(["check", str(tmp_path)]) == 1
    assert "refuses paddle.sparse.nn.Conv3D when called: dualmode has no sparse" in capsys.readouterr().out


def test_a_module_with_a_functions_name_leaves_the_function():
    program = """
import dualmode; dualmode.compat.install()
import paddle.amp.auto_cast as cast
from paddle.amp.auto_cast import amp_guard
import paddle._legacy_C_ops
assert cast is amp_guard is dualmode.amp.auto_cast
"""
    subprocess.run([sys.executable, "-c", program], check=True)
