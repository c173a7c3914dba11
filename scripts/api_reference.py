"""A MkDocs hook that adds the API reference.

Many public names are made by factories or found on first use, where mkdocstrings cannot see them. So this writes the
imported package out as plain definitions, and mkdocstrings reads those.
"""

import ast
import enum
import inspect
import shutil
from pathlib import Path

from mkdocs.structure.files import File

from dualmode.compat.lookup import load
from dualmode.foundation.refusals import reason_for

OUTLINE = Path(__file__).parents[1] / "build" / "outline" / "dualmode"
#: A name is described under the first of these that has it. The empty path is the top level.
MODULES = [
    "",
    *"""nn nn.functional nn.initializer nn.utils optimizer optimizer.lr regularizer autograd amp io metric callbacks jit
    static static.nn static.amp inference onnx linalg fft signal distribution geometric vision.datasets vision.models
    vision.ops vision.transforms audio.features audio.functional text distributed distributed.fleet
    distributed.fleet.meta_parallel distributed.fleet.utils distributed.sharding incubate.autograd incubate.nn
    incubate.nn.functional incubate.optimizer device profiler utils utils.unique_name interop testing compat errors
    fluid fluid.layers fluid.dygraph fluid.optimizer fluid.initializer fluid.io fluid.regularizer fluid.clip fluid.nets
    fluid.metrics""".split(),  # noqa: SIM905
]


def _is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("dualmode")


def _literal(value):
    try:
        return (
            ast.Constant(value)
            if isinstance(value, str)
            else ast.parse(repr(ast.literal_eval(repr(value)))).body[0].value
        )
    except (ValueError, SyntaxError):
        return ast.Constant(...)


class _Source(str):
    __repr__ = str.__str__


def _signature(function):
    def spelled(annotation):
        return _Source(annotation) if isinstance(annotation, str) else inspect.Signature.empty

    signature = inspect.signature(function)
    parameters = [
        each.replace(
            annotation=spelled(each.annotation),
            default=each.empty if each.default is each.empty else _Source(ast.unparse(_literal(each.default))),
        )
        for each in signature.parameters.values()
    ]
    return signature.replace(parameters=parameters, return_annotation=spelled(signature.return_annotation))


def _function(name, function, indent="", decorator=""):
    lines = [decorator] * bool(decorator) + [
        f"def {name}{_signature(function)}:",
        f"    {inspect.getdoc(function) or ''!r}",
    ]
    return [indent + line for line in lines]


def _class(name, cls, described):
    """With the members that no other class on these pages describes."""
    base = next((each for each in cls.__mro__[1:] if id(each) in described), object)
    lines = [
        f"class {name}{'' if base is object else f'({base.__name__})'}:",
        f"    {inspect.cleandoc(cls.__doc__ or '')!r}",
    ]
    if _is_ours(cls.__init__):
        lines += [f"    def __init__{_signature(cls.__init__)}: ..."]
    for key in [] if isinstance(cls, enum.EnumType) else dir(cls):
        member = inspect.getattr_static(cls, key)
        if key.startswith("_") or hasattr(base, key):
            continue
        if isinstance(member, property) and member.__doc__:
            lines += ["    @property", f"    def {key}(self):", f"        {inspect.cleandoc(member.__doc__)!r}"]
        elif inspect.isroutine(function := getattr(cls, key)) and _is_ours(function) and function.__doc__:
            is_function_too = cls.__name__ == "Tensor" and hasattr(load(""), key)
            lines += (
                []
                if is_function_too
                else _function(key, function, "    ", "" if inspect.isfunction(member) else "@staticmethod")
            )
    return lines


def _public(path):
    module = load(path)
    found = {
        name: getattr(module, name, None)
        for name in sorted(module.__all__ if hasattr(module, "__all__") else vars(module))
    }
    return {
        name: value
        for name, value in found.items()
        if name[0] != "_"
        and (inspect.isclass(value) or inspect.isroutine(value))
        and _is_ours(value)
        and not reason_for(value)
    }


def _title(path):
    return f"dualmode.{path}".rstrip(".")


def on_startup(command, dirty):
    OUTLINE.mkdir(parents=True, exist_ok=True)  # mkdocstrings drops a search path that is not there yet


def on_config(config):
    config.nav.append({"Reference": [{path or "dualmode": f"reference/{_title(path)}.md"} for path in MODULES]})


def on_files(files, config):
    shutil.rmtree(OUTLINE, ignore_errors=True)
    members = {path: _public(path) for path in MODULES}
    homes = {}
    for path, found in members.items():
        for name, value in sorted(found.items(), key=lambda pair: pair[0] != pair[1].__name__):  # aliases last
            homes.setdefault(id(value), (path, name))
    for path, found in members.items():
        own = {name: value for name, value in found.items() if homes[id(value)] == (path, name)}
        lines = [repr(inspect.getdoc(load(path)) or "")]
        for name, value in own.items():
            lines += _class(name, value, homes) if inspect.isclass(value) else _function(name, value)
        folder = OUTLINE.joinpath(*path.split("."))
        folder.mkdir(parents=True, exist_ok=True)
        for package in (folder, *folder.parents):
            if package.is_relative_to(OUTLINE):
                (package / "__init__.py").touch()
        (folder / "__init__.py").write_text("\n".join(lines))
        elsewhere = [(name, *homes[id(value)]) for name, value in found.items() if name not in own]
        links = ", ".join(f"[`{name}`][{_title(home)}.{there}]" for name, home, there in elsewhere)
        page = f"# {_title(path)}\n\n::: {_title(path)}\n\n" + f"## Also here\n\n{links}\n" * bool(links)
        files.append(File.generated(config, f"reference/{_title(path)}.md", content=page))
    return files
