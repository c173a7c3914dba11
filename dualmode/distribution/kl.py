"""The table of Kullback-Leibler divergences. Each distribution registers its own."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from dualmode.core.tensor import Tensor

__all__ = ["kl_divergence", "register_kl"]

Rule = Callable[[Any, Any], Tensor]

_RULES: dict[tuple[type, ...], Rule] = {}


def register_kl(cls_p: type, cls_q: type) -> Callable[[Rule], Rule]:
    """Decorate the function that gives `kl_divergence(p, q)` for these classes and their subclasses."""

    def decorate(rule: Rule) -> Rule:
        _RULES[cls_p, cls_q] = rule
        return rule

    return decorate


def kl_divergence(p: Any, q: Any) -> Tensor:
    """The mean of `p.log_prob(x) - q.log_prob(x)` over draws `x` from `p`."""
    for pair in itertools.product(type(p).__mro__, type(q).__mro__):
        if pair in _RULES:
            return _RULES[pair](p, q)
    raise NotImplementedError(
        f"No divergence is known between {type(p).__name__} and {type(q).__name__}. Add one with register_kl."
    )
