"""Finding Python code in files, notebooks and folders."""

from __future__ import annotations

import ast
import dataclasses
import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

_SCRIPTS, _NOTEBOOK = (".py", ".pyw"), ".ipynb"
#: IPython's commands that take Python code, on the rest of the line or in the rest of the cell.
_LINE_OF_PYTHON = re.compile(r"%(?:time|timeit|prun)\s+(?:-\w\s*\d*\s+)*")
_CELL_OF_PYTHON = re.compile(r"%%((time|timeit|prun|capture|python3?)\b|(writefile|file)\b.*\.py\s*$)")
_COMMAND = re.compile(r"([\w, ]+=\s*)?[%!]|\?|[\w.]+\?+\s*$|(pip|conda|cd|ls|pwd|cat|mkdir|rm|cp|mv)\s+[-\w./~]")


@dataclasses.dataclass
class Source:
    path: Path
    tree: ast.Module = dataclasses.field(default_factory=lambda: ast.Module([], []))
    #: For a notebook, where each line of the tree is.
    places: list[str] = dataclasses.field(default_factory=list)
    #: A message for each part that could not be read.
    unread: list[str] = dataclasses.field(default_factory=list)

    def place(self, line: int) -> str:
        return f"{self.path}:{self.places[line - 1] if self.places else line}"


def sources(path: Path, visited: set[Path]) -> Iterator[Source]:
    """The file, or the scripts and notebooks in the folder, without hidden folders and virtual environments."""
    try:
        if not path.is_dir():
            yield _notebook(path) if path.suffix.lower() == _NOTEBOOK else _script(path)
        elif path.resolve() not in visited:
            visited.add(path.resolve())
            for child in sorted(path.iterdir()):
                is_own_folder = child.is_dir() and not (child.name.startswith(".") or (child / "pyvenv.cfg").exists())
                if is_own_folder or (child.suffix.lower() in (*_SCRIPTS, _NOTEBOOK) and not child.is_dir()):
                    yield from sources(child, visited)
    except (OSError, SyntaxError, ValueError) as error:
        yield Source(path, unread=[f"{path}: not checked: {error}"])


def _script(path: Path) -> Source:
    tree = ast.parse(path.read_bytes(), str(path))
    # JSON, and much YAML and plain text, parse as Python too.
    has_imports = any(isinstance(each, (ast.Import, ast.ImportFrom)) for each in ast.walk(tree))
    if path.suffix.lower() not in _SCRIPTS and not has_imports:
        raise ValueError("it is neither a Python file nor a notebook")
    return Source(path, tree)


def _notebook(path: Path) -> Source:
    try:
        cells = json.loads(path.read_bytes())["cells"]
        texts = {at: "".join(cell["source"]) for at, cell in enumerate(cells, 1) if cell["cell_type"] == "code"}
    except (KeyError, TypeError):
        raise ValueError("it is not a notebook of format 4") from None
    source = Source(path)
    for number, text in texts.items():
        lines = re.split(r"\r\n?|\n", textwrap.dedent(text))
        try:
            source.tree.body += ast.increment_lineno(_cell(lines), len(source.places)).body
        except (SyntaxError, ValueError) as error:
            source.unread.append(f"{path}:cell {number}: not checked: {error}")
        source.places += [f"cell {number}:{line}" for line in range(1, len(lines) + 1)]
    return source


def _cell(lines: list[str]) -> ast.Module:
    """IPython's commands are replaced only where Python stops at them, since a line of Python may start with % too."""
    first = next((line for line in lines if line.strip()), "")
    if first.startswith("%%") and not _CELL_OF_PYTHON.match(first):
        return ast.Module([], [])
    lines = list(lines)
    while True:
        try:
            return ast.parse("\n".join(lines), "cell")
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            code = lines[at].lstrip()
            if not _COMMAND.match(code):
                raise
            indent, timed = lines[at].removesuffix(code), _LINE_OF_PYTHON.match(code)
            lines[at] = indent + (code[timed.end() :] if timed else "pass")
            while not timed and code.endswith("\\") and (at := at + 1) < len(lines):
                code, lines[at] = lines[at], ""
