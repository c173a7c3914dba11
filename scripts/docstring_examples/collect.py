"""Read the examples in the docstrings of the installed Paddle, and write them to the JSON file that is named."""

import ast
import importlib
import inspect
import json
import re
import sys
import textwrap
from pathlib import Path

#: The modules that are read, besides the top level and Tensor.
MODULES = """
    linalg fft signal nn nn.functional nn.initializer nn.utils optimizer optimizer.lr incubate.optimizer regularizer
    autograd jit static static.nn io amp amp.debugging distribution distribution.transform vision vision.models
    vision.ops vision.transforms vision.datasets metric audio audio.functional audio.features audio.backends
    audio.datasets text geometric compat compat.nn compat.nn.functional
""".split()  # noqa: SIM905

#: Why an example is never run -> what its code, without comments, then contains.
UNSAFE = {
    "downloads": r"pretrained=True|download|https?:|\bhub\b|paddle\.dataset\b|(text|audio)\.datasets"
    r"|\b(MNIST|FashionMNIST|Cifar10|Cifar100|Flowers|VOC2012)\b",
    "needs a GPU": r"(CUDA|CUDAPinned|XPU|IPU|Custom)Place\(|['\"](gpu|cuda|xpu)(:\d)?['\"]|\.cuda\(|\.pin_memory\(",
    "needs several processes": r"\b(distributed|fleet|multiprocessing|subprocess)\b|num_workers=[1-9]",
}


def blocks(docstring):
    """The code of each example."""
    for block in re.split(r"\.\. code-block::", docstring):
        if lines := list(_code_lines(block)):
            yield textwrap.dedent("\n".join(lines)) + "\n"


def _code_lines(block):
    """Printed output has lines of dots too, but only code follows code."""
    is_code = False
    for line in map(str.strip, block.splitlines()):
        is_code = line.startswith(">>>") or (is_code and (line == "..." or line.startswith("... ")))
        if is_code:
            yield line[4:]


def reason_to_skip(source):
    if needs := re.search(r"doctest: \+REQUIRES\((.*?)\)", source):
        return "needs several processes" if "DISTRIBUTED" in needs[1] else "needs a GPU"
    try:
        code = ast.unparse(ast.parse(source))
    except SyntaxError:
        return "is not Python"
    return next((reason for reason, pattern in UNSAFE.items() if re.search(pattern, code)), None)


def _members(name, value):
    yield name, value
    if inspect.isclass(value):
        for member in dir(value):
            if not member.startswith("_"):
                yield f"{name}.{member}", inspect.getattr_static(value, member, None)


def subjects():
    """The namespace, the name and the object of everything public."""
    paddle = importlib.import_module("paddle")
    for path in ["", *MODULES]:
        module = importlib.import_module(f"paddle.{path}".rstrip("."))
        for name in sorted(set(module.__all__) - {"Tensor", "Parameter"}):
            if hasattr(module, name):
                for each in _members(f"{path}.{name}".lstrip("."), getattr(module, name)):
                    yield path.removeprefix("incubate.").partition(".")[0] or "top level", *each
    for each in _members("Tensor", paddle.Tensor):
        yield "Tensor", *each


def examples():
    found = {}
    # An example goes to the function before the method, and to the class that defines it before one that inherits it.
    for namespace, name, value in sorted(subjects(), key=_precedence):
        is_pythons = isinstance(value, (int, float, str, list, dict))  # a constant has its type's docstring
        docstring = None if is_pythons else getattr(getattr(value, "__func__", value), "__doc__", None)
        for at, source in enumerate(blocks(docstring) if isinstance(docstring, str) else ()):
            label = f"{name}-{at + 1}" if at else name
            found.setdefault(source, {"name": label, "namespace": namespace, "skip": reason_to_skip(source)})
    return sorted(({**each, "source": source} for source, each in found.items()), key=lambda each: each["name"])


def _precedence(subject):
    _, name, value = subject
    owner = getattr(value, "__qualname__", "")
    is_member = any(part[0].isupper() for part in name.split(".")[:-1])
    return is_member, not (isinstance(owner, str) and name.endswith(owner))


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(examples()))
