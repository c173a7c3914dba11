"""Checking what is installed, and marking what is on its way out."""

from __future__ import annotations

import functools
import importlib
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import ParamSpec, TypeVar

from dualmode import version
from dualmode.foundation.places import default_place
from dualmode.tensor import ones

__all__ = ["deprecated", "require_version", "run_check", "try_import"]

_Given = ParamSpec("_Given")
_Result = TypeVar("_Result")

_DISTRIBUTIONS = {"cv2": "opencv-python", "PIL": "pillow", "sklearn": "scikit-learn", "yaml": "pyyaml"}


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    """Import an optional module, or raise an ImportError that says how to install it."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        root = module_name.partition(".")[0]
        advice = f"Cannot import {module_name}. Install it with `pip install {_DISTRIBUTIONS.get(root, root)}`."
        raise ImportError(err_msg or advice, name=module_name) from error


def _release(text: str) -> list[int]:
    if not isinstance(text, str):
        raise TypeError(f"A version is a string such as '2.6.0', not {text!r}.")
    parts = text.split(".")
    if not all(part.isdigit() for part in parts):
        raise ValueError(f"A version is numbers with dots between them, such as '2.6.0', not {text!r}.")
    return [*map(int, parts), *[0] * (4 - len(parts))]


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raise unless the version of Paddle whose API dualmode offers is in this range."""
    own = _release(version.full_version)
    if own < _release(min_version) or (max_version is not None and own > _release(max_version)):
        wanted = f"{min_version} to {max_version}" if max_version else f"{min_version} or later"
        raise RuntimeError(f"The program needs Paddle {wanted}, but dualmode offers {version.full_version}.")


def deprecated(
    update_to: str = "", since: str = "", reason: str = "", level: int = 0
) -> Callable[[Callable[_Given, _Result]], Callable[_Given, _Result]]:
    """Mark a function as deprecated: in its docstring, at level 1 with a warning too, and at level 2 by raising."""
    if level not in (0, 1, 2):
        raise ValueError(f"level must be 0, 1 or 2, not {level!r}.")

    def decorate(function: Callable[_Given, _Result]) -> Callable[_Given, _Result]:
        when, remedy = since and f" since {since}", update_to and f" Use {update_to}."
        message = f"{function.__name__} is deprecated{when}.{remedy} {reason}".strip()

        @functools.wraps(function)
        def marked(*args: _Given.args, **kwargs: _Given.kwargs) -> _Result:
            if level == 2:
                raise RuntimeError(message)
            if level == 1:
                warnings.warn(message, DeprecationWarning, stacklevel=2)
            return function(*args, **kwargs)

        marked.__doc__ = f"{message}\n\n{function.__doc__ or ''}"
        return marked

    return decorate


def run_check() -> None:
    """Compute a product and its gradient, and say on which device that worked."""
    x = ones([2, 2], "float32", requires_grad=True)
    (x @ x).sum().backward()
    if x.grad.tolist() != [[4, 4], [4, 4]]:
        raise RuntimeError(f"dualmode computed a wrong gradient on {default_place()}.")
    print(f"dualmode works on {default_place()}.")
