"""The keywords that Paddle 3.2 took over from PyTorch, offered by one wrapper and not by each function."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from dualmode.core.aliasing import overwrite
from dualmode.core.tensor import Tensor
from dualmode.foundation.annotations import PlaceLike

Function = TypeVar("Function", bound=Callable[..., Any])

#: For each newer keyword, the parameters that it may stand for, in order of preference.
_RENAMED = {
    "input": "values x arr",
    "other": "y",
    "dim": "axis axes",
    "dims": "repeat_times",
    "dimension": "axis",
    "tensors": "x",
    "size": "shape",
    "sizes": "shape",
    "exponent": "y",
    "start_dim": "start_axis",
    "end_dim": "stop_axis",
    "end": "stop",
    "steps": "num",
    "ord": "p",
    "eps": "epsilon",
    "lambd": "threshold lam",
    "target": "label",
    "boundaries": "sorted_sequence",
    "return_indices": "return_mask",
    "recurse": "include_sublayers",
    "persistent": "persistable",
    "modules": "sublayers",
}
#: PyTorch's functions of these names give other results, so its spelling of a call must not pass for Paddle's.
_UNLIKE_PYTORCH = frozenset("max min sort split unique median nanmedian gather scatter scatter_ pad slogdet".split())  # noqa: SIM905
_WITH_OUT = frozenset(
    """abs acos acosh add all amax amin any arange atanh bmm bucketize cat ceil clamp clip complex concat concatenate
    cos cosh cumprod cumsum diff div divide dot empty eq equal exp expm1 eye floor floor_divide floor_mod frac full
    gather ge ger greater greater_equal greater_than gt index_add index_select le less less_equal less_than linspace log
    log10 log1p log2 logsumexp lt masked_select matmul maximum mean median minimum mod msort mul multinomial multiply ne
    nonzero norm normal not_equal ones outer polar pow prod quantile rand randn randperm remainder round rsqrt scatter
    searchsorted sigmoid sign sin sinh softmax solve sqrt stack standard_normal sub subtract sum svd take_along_axis
    take_along_dim tanh topk tril triu true_divide uniform var vector_norm where zeros""".split()  # noqa: SIM905
)
_CREATORS = frozenset(
    """arange empty empty_like eye full full_like linspace ones ones_like rand rand_like randn randn_like randperm
    standard_normal uniform zeros zeros_like""".split()  # noqa: SIM905
)
_CREATION_DEFAULTS = {"device": None, "requires_grad": False, "pin_memory": False}
_NEWER = frozenset((*_RENAMED, *_CREATION_DEFAULTS, "out"))


def with_newer_keywords(function: Function, name: str | None = None) -> Function:
    """`function`, taking the newer keywords that Paddle's function `name` takes."""
    name = name or function.__name__
    added: dict[str, Any] = {"out": None} if name in _WITH_OUT else {}
    added |= _CREATION_DEFAULTS if name in _CREATORS else {}

    @functools.wraps(function)
    def call(*args: object, **kwargs: Any) -> Any:
        if not kwargs:
            return function(*args)
        if _NEWER.isdisjoint(kwargs):
            return function(*args, **kwargs)
        own = _parameters(function)
        options = {key: kwargs.pop(key) for key in added if key in kwargs and key not in own}
        return _finished(function(*args, **(kwargs if name in _UNLIKE_PYTORCH else _renamed(kwargs, own))), **options)

    if added:
        call.__signature__ = _extended(function, *added.items())  # type: ignore[attr-defined]
    return cast(Function, call)


def equip(namespace: dict[str, Any]) -> None:
    """Wrap each public function of the module that has these globals."""
    for name, member in list(namespace.items()):
        if isinstance(member, types.FunctionType) and not name.startswith("_"):
            wrapper = namespace[name] = with_newer_keywords(member, name)
            wrapper.__module__, wrapper.__qualname__ = namespace["__name__"], name  # where pickle will look


@functools.cache
def _parameters(function: Callable[..., object]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


def _renamed(kwargs: dict[str, Any], own: frozenset[str]) -> dict[str, Any]:
    renamed: dict[str, Any] = {}
    for key, value in kwargs.items():
        name = key if key in own else next((each for each in _RENAMED.get(key, "").split() if each in own), key)
        if name in renamed:
            raise TypeError(f"The argument {name!r} was given under two names. Keep one of them.")
        renamed[name] = value
    return renamed


@functools.cache  # most functions are wrapped twice, once as a method
def _extended(function: Callable[..., object], *added: tuple[str, object]) -> inspect.Signature:
    signature = inspect.signature(function)
    parameters = [*signature.parameters.values()]
    for name, default in added:
        if name not in signature.parameters:
            parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default))
    return signature.replace(parameters=sorted(parameters, key=lambda each: each.kind))


def _finished(
    result: Any,
    out: object = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Any:
    """`pin_memory` changes no result: JAX stages its own transfers."""
    if device is not None:
        result = result.to(device=device)
    result = written(out, result)
    if requires_grad:
        result.stop_gradient = False
    return result


def written(out: object, result: Any) -> Any:
    """`result`, after it is stored in `out`, which is a tensor, one for each result, or None."""
    if out is None:
        return result
    if not isinstance(result, Tensor):
        if not isinstance(out, Sequence) or len(out) != len(result):
            raise TypeError(f"`out` must be a tuple of {len(result)} tensors, one for each result.")
        for pair in zip(out, result, strict=True):
            written(*pair)
        return result
    if not isinstance(out, Tensor):
        raise TypeError(f"`out` must be a tensor, not a {type(out).__name__}.")
    return overwrite(out, result)
