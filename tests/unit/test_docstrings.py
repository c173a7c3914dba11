"""The examples in the docstrings of public names run, and print what they show."""

import doctest
import inspect

import pytest

from dualmode.compat.lookup import load
from scripts.write_surface import public_paths


def documented():
    """Each docstring that has an example, once, under the first public name that has it."""
    found = {}
    for path in sorted([*public_paths(), "distributed.fleet.utils"], key=len):
        module = load(path)
        for name in getattr(module, "__all__", ()):
            value = getattr(module, name, None)
            members = inspect.getmembers_static(value) if inspect.isclass(value) else []
            for label, each in [(name, value), *((f"{name}.{key}", member) for key, member in members)]:
                if ">>> import dualmode" in (text := str(getattr(each, "__doc__", ""))) or ">>> from dualmode" in text:
                    found.setdefault(inspect.cleandoc(text), f"{path}.{label}".lstrip("."))
    return {label: text for text, label in found.items()}


EXAMPLES = documented()


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_prints_what_it_shows(name, on_the_cpu):
    report, example = [], doctest.DocTestParser().get_doctest(EXAMPLES[name], {}, name, None, None)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example, out=report.append)
    assert result.attempted and not result.failed, "".join(report)
