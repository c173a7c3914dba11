"""What was written against a release keeps working. `scripts/write_surface.py` pins each release."""

import ast
import enum
import functools
import inspect
import json
import pickle
import zipfile

import numpy as np
import pytest

import dualmode as paddle
from dualmode.compat.lookup import load
from dualmode.foundation import flags
from scripts.write_surface import RELEASES, signature_of

_ABSENT = object()
_KIND = inspect.Parameter


@pytest.fixture(scope="module", params=sorted(RELEASES.glob("*.json")), ids=lambda file: file.stem)
def pinned(request):
    return json.loads(request.param.read_text())


@pytest.fixture(scope="module", params=sorted(RELEASES.glob("*.pickles.zip")), ids=lambda file: file.name)
def unpickled(request):
    with zipfile.ZipFile(request.param) as archive:
        yield lambda label: pickle.loads(archive.read(label))


def _parameters(signature):
    """`{name: (kind, position, default)}`, where None is no default."""
    arguments = ast.parse(f"def f{signature}: pass").body[0].args
    ordered = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(ordered) - len(arguments.defaults)) + arguments.defaults
    found = {
        each.arg: (_KIND.POSITIONAL_OR_KEYWORD if each in arguments.args else _KIND.POSITIONAL_ONLY, at, default)
        for at, (each, default) in enumerate(zip(ordered, defaults, strict=True))
    }
    for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        found[each.arg] = _KIND.KEYWORD_ONLY, None, default
    if arguments.vararg:
        found["*"] = _KIND.VAR_POSITIONAL, len(ordered), ast.Constant(())
    if arguments.kwarg:
        found["**"] = _KIND.VAR_KEYWORD, None, ast.Constant(())
    return {name: (kind, at, default and ast.unparse(default)) for name, (kind, at, default) in found.items()}


@functools.cache
def takes_old_calls(old, new):
    """Whether each call that fitted the old signature gives the new one the same arguments."""
    if old in ("", new) or not new:
        return old in ("", new)
    before, after = _parameters(old), _parameters(new)
    for name, (kind, position, default) in before.items():
        if name not in after:
            return False
        new_kind, new_position, new_default = after[name]
        if new_kind not in (kind, _KIND.POSITIONAL_OR_KEYWORD):
            return False
        if position not in (None, new_position) or default not in (None, new_default):
            return False
    return all(default is not None for name, (_, _, default) in after.items() if name not in before)


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        ("(x,axis=0,keep=False,*,out=None,name=None)", True),
        ("(x=None,axis=0,out=None)", True),
        ("(x,keep=False,axis=0,*,out=None)", False),
        ("(input,axis=0,*,out=None)", False),
        ("(x,axis=1,*,out=None)", False),
        ("(x,axis,*,out=None)", False),
        ("(x,*,axis=0,out=None)", False),
        ("(x,/,axis=0,*,out=None)", False),
        ("(x,axis=0)", False),
        ("(x,axis=0,*,out=None,name)", False),
        ("", False),
    ],
)
def test_which_changes_of_a_signature_count_as_breaks(new, fits):
    assert takes_old_calls("(x,axis=0,*,out=None)", new) is fits


def _names(pinned, path):
    """`{name: signature}` for a module."""
    entry = pinned["modules"][path]
    names = dict.fromkeys(entry.get("values", "").split(), "") | entry.get("calls", {})
    for home, words in entry.get("same_as", {}).items():
        for word in words.split():
            names[word.partition("=")[0]] = pinned["modules"][home]["calls"][word.rpartition("=")[2]]
    return names


def _members(pinned, key):
    entry = pinned["classes"][key]
    own = {name: bracket + rest for name, bracket, rest in (each.partition("(") for each in entry.get("members", ()))}
    return (_members(pinned, entry["base"]) if "base" in entry else {}) | own


def _object(key):
    path, _, name = key.partition(":")
    return getattr(load(path), name, _ABSENT)


def _breaks(label, holder, names):
    for name, old in names.items():
        value = getattr(holder, name, _ABSENT)
        if value is _ABSENT:
            yield f"{label}.{name} is gone"
        elif old and not isinstance(value, enum.EnumType) and not takes_old_calls(old, new := signature_of(value)):
            yield f"{label}.{name} took {old} and takes {new}"


def test_modules_keep_their_names_and_signatures(pinned):
    assert [each for path in pinned["modules"] for each in _breaks(path, load(path), _names(pinned, path))] == []


def test_star_imports_keep_their_names(pinned):
    lost = []
    for path, entry in pinned["modules"].items():
        namespace = {}
        exec(f"from {load(path).__name__} import *", namespace)
        lost += [(path, name) for name in _names(pinned, path).keys() - namespace.keys() - _words(entry, "not_starred")]
    assert lost == []


def _words(entry, key):
    return set(entry.get(key, "").split())


def test_deep_paths_keep_their_names(pinned):
    lost = [
        (path, name)
        for path, sources in pinned["mirrors"].items()
        for source in sources.split()
        for name in (_names(pinned, source) if source in pinned["modules"] else load(source).__all__)
        if not (hasattr(load(path), name) or name.startswith("__"))
    ]
    assert lost == []


def test_classes_keep_their_members_and_bases(pinned):
    assert [each for key in pinned["classes"] for each in _breaks(key, _object(key), _members(pinned, key))] == []
    bases = {key: entry["base"] for key, entry in pinned["classes"].items() if "base" in entry}
    assert [key for key, base in bases.items() if not issubclass(_object(key), _object(base))] == []


def test_classes_are_where_old_pickles_look_for_them(pinned):
    places = {key: entry["pickled_as"] for key, entry in pinned["classes"].items() if "pickled_as" in entry}
    assert [place for key, place in places.items() if _object(place) is not _object(key)] == []


def test_flags_keep_their_names_and_defaults(pinned):
    assert paddle.get_flags(list(pinned["flags"])).keys() == pinned["flags"].keys()
    assert [name for name, default in pinned["flags"].items() if flags._DEFAULTS.get(name, default) != default] == []


def test_pickled_values_load(unpickled):
    tensor = unpickled("tensor")
    assert (tensor.tolist(), tensor.dtype) == ([1, 2, 3], paddle.int16)
    assert unpickled("dtype") is paddle.bfloat16
    assert unpickled("place") == paddle.CPUPlace()
    assert unpickled("function") is paddle.add
    assert unpickled("spec") == paddle.static.InputSpec([None, 2], "float32", "x")
    assert unpickled("loaded_part").weight.tolist() == [[1.0], [2.0]]


@pytest.mark.parametrize("label", ["layer", "to_static"])
def test_pickled_layers_run(unpickled, label):
    assert unpickled(label)(paddle.to_tensor([[1.0, 1.0], [-1.0, 0.0]])).tolist() == [[3.5], [0.0]]


def test_a_pickled_optimizer_trains_its_layer(unpickled):
    layer, optimizer = unpickled("training")
    layer(paddle.to_tensor([[1.0, 3.0]])).sum().backward()
    optimizer.step()
    np.testing.assert_allclose(layer[0].weight.numpy(), [[0.5], [0.5]])
