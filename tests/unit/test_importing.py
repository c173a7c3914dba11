"""What `import dualmode` leaves for later, and that nobody can tell."""

import ast
import gc
import importlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import dualmode
from dualmode.compat import deferred
from dualmode.compat.lookup import load
from dualmode.foundation import collector
from scripts.write_surface import is_ours, public_paths

ROOT = Path(dualmode.__file__).parent.parent
SAVED = ROOT / "tests" / "paddle_files" / "saved"
NEVER = "PIL tqdm safetensors flax scipy dualmode.jit dualmode.static dualmode.distributed dualmode.hapi"
NEVER += " dualmode.fluid dualmode.framework dualmode.io.dataloader dualmode.vision.transforms dualmode.vision.datasets"


def fresh(source):
    """The output of a new interpreter."""
    command = [sys.executable, "-c", textwrap.dedent(source)]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def loaded_by(source):
    return set(fresh(f"{textwrap.dedent(source)}\nimport sys; print(*sys.modules)").split())


def test_training_loads_only_what_it_uses():
    loaded = loaded_by("""
        import dualmode
        dualmode.compat.install()
        import paddle
        paddle.disable_static(), paddle.in_dynamic_mode(), paddle.set_device("cpu"), paddle.vision.models.resnet18
        layer = paddle.nn.Linear(2, 2)
        layer(paddle.ones([1, 2])).sum().backward()
        paddle.optimizer.Adam(parameters=layer.parameters()).step()
    """)
    assert "dualmode.vision.models.resnet" in loaded
    assert loaded & {*NEVER.split(), "google.protobuf", "dualmode.capture", "dualmode.formats", "dualmode.io"} == set()


@pytest.mark.parametrize(("release", "needs_protobuf"), [("2.6", True), ("3.3", False)])
def test_serving_a_paddle_model_loads_only_what_it_uses(release, needs_protobuf):
    path = str(SAVED / release / "tuned")
    loaded = loaded_by(f"import dualmode as d; d.inference.create_predictor(d.inference.Config({path!r}))")
    assert ("google.protobuf" in loaded) is needs_protobuf
    assert loaded & {*NEVER.split(), "dualmode.optimizer", "dualmode.vision.models"} == set()


def test_names_are_listed_before_they_are_loaded():
    fresh("""
        import sys, dualmode
        assert {"jit", "vision", "Model", "save", "DataParallel"} <= set(dir(dualmode))
        assert {"stft", "get_tensor", "lod_level"} <= set(dir(dualmode.Tensor))
        assert "dualmode.static" not in sys.modules
        assert {"DataLoader", "Dataset"} <= set(dir(dualmode.io)) and "resnet18" in dir(dualmode.vision)
        from dualmode import *
        assert (jit, static, optimizer, Model) == (dualmode.jit, dualmode.static, dualmode.optimizer, hapi.Model)
    """)


def test_tensor_has_every_member_from_the_start():
    fresh("""
        import dualmode
        from dualmode.compat.lookup import load
        from scripts.write_surface import public_paths
        x, members = dualmode.ones([8]), set(dir(dualmode.Tensor))
        assert x.stft(4, 2, center=False).shape == [3, 3]
        try:
            x.lod_level = 1
        except AttributeError:
            pass
        assert not vars(x).get("lod_level") and x.lod_level == 0 and x.value().get_tensor().shape() == [8]
        list(map(load, public_paths()))
        assert set(dir(dualmode.Tensor)) == members
    """)


def test_any_module_may_be_imported_first():
    fresh("""
        import importlib, sys
        import dualmode
        from dualmode.compat.lookup import _LISTED
        from dualmode.tensor.binding import METHODS
        from scripts.write_surface import public_paths

        modules, methods = set(sys.modules), set(METHODS)
        paths = {path.partition(".")[0] for path in public_paths()} - {""}
        for path in [*sorted(paths), *sorted(each for each in _LISTED if each.count(".") > 2), "static.spec"]:
            importlib.import_module(f"dualmode.{path}")
            for name in sorted(each for each in set(sys.modules) - modules if each.startswith("dualmode.")):
                if name.split(".")[1] not in ("core", "eager", "foundation", "ir", "ops", "runtime"):
                    package, _, child = name.rpartition(".")
                    vars(sys.modules.get(package, sys.modules[name])).pop(child, None)
                    del sys.modules[name]
            for name in METHODS.keys() - methods:
                del METHODS[name]
    """)


def test_threads_may_be_the_first_to_use_a_package():
    fresh("""
        import concurrent.futures, operator, sys, dualmode
        sys.setswitchinterval(1e-5)
        names = "jit.save static.Executor Model fluid.layers.fc vision.LeNet io.Dataset inference.Config amp.decorate"
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            assert all(pool.map(lambda name: callable(operator.attrgetter(name)(dualmode)), names.split()))
    """)


@pytest.mark.parametrize("path", sorted({*deferred.NAMES, *deferred.GATHERED}))
def test_type_checkers_see_the_deferred_names(path):
    package = load(path)
    tree = ast.parse(Path(package.__file__).read_text())
    (guarded,) = (node for node in tree.body if isinstance(node, ast.If))
    seen = {}
    exec(compile(ast.Module(guarded.body, []), package.__file__, "exec"), seen)
    del seen["__builtins__"]
    assert [name for name, value in seen.items() if getattr(package, name) is not value] == []
    gathered = [name for source in deferred.GATHERED.get(path, ()) for name in load(source).__all__]
    assert {*deferred.names_of(path), *gathered} - {"errors", "nn", "tensor", "version"} <= seen.keys()


def test_public_modules_export_nothing_foreign():
    exported = {f"{path}.{name}": getattr(load(path), name) for path in public_paths() for name in load(path).__all__}
    for name, value in exported.items():
        if isinstance(value, type(os)):
            assert value.__name__.startswith("dualmode."), name
        elif callable(value):
            assert is_ours(value), name


def test_a_module_keeps_its_own_loader():
    assert isinstance(dualmode.jit.__spec__.loader, importlib.machinery.SourceFileLoader)


def test_importing_leaves_the_collector_as_it_was():
    gc.freeze()
    try:
        with collector.making_lasting_objects():
            assert not gc.isenabled()
        assert gc.isenabled() and gc.get_freeze_count()
    finally:
        gc.unfreeze()
    with collector.making_lasting_objects():
        pass
    assert gc.isenabled() and not gc.get_freeze_count()


def test_a_late_import_changes_no_state():
    fresh("""
        import dualmode
        from dualmode.compat.lookup import load
        from dualmode.ops.registry import OPS
        from scripts.write_surface import public_paths

        ops = set(OPS)
        dualmode.enable_static()
        list(map(load, public_paths()))
        assert dualmode.static.default_main_program().global_block().ops == []
        assert dualmode.nn.Linear(1, 1).weight.name == "linear_0.w_0"
        assert set(OPS) - ops <= {"on_real_rows"}, "a model file may name any op but this, which is made for one run"
    """)
