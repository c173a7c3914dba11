"""Matching saved state to deep-copied parameters, whose numbers depend on what else the process had copied."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from dualmode.core.tensor import Tensor

_Value = TypeVar("_Value")
_COPY = re.compile(r".*_deepcopy_\d+")
_NUMBER = re.compile(r"(?<=_deepcopy_)\d+")


def _numbers(name: str) -> list[int]:
    return [int(each) for each in _NUMBER.findall(name)]


def _families(names: Iterable[str]) -> dict[str, list[str]]:
    """The copies of each parameter, in the order in which they were made."""
    families = collections.defaultdict(list)
    for name in sorted(set(names), key=_numbers):
        if _COPY.fullmatch(name):
            families[_NUMBER.sub("", name)].append(name)
    return families


def renumbered(saved: Mapping[str, _Value], parameters: Sequence[Tensor]) -> dict[str, _Value]:
    """`saved`, whose keys start with names of parameters, with the nth copy of each under the name that it has here."""
    owners = {key: found[0] for key in saved if (found := _COPY.match(key))}
    names = set(owners.values())
    if names <= {each.name for each in parameters}:
        return dict(saved)
    ours = _families(each.name for each in parameters)
    trained = _families(each.name for each in parameters if not each.stop_gradient)
    # Release 0.1.0 counted the copies of each name apart, so there a number tells which copy is meant.
    counts_apart = len({_numbers(name)[-1] for name in names}) < len(names)
    new_names: dict[str, str] = {}
    for family, theirs in _families(names).items():
        if fitting := [each for each in (ours[family], trained[family]) if len(each) == len(theirs)]:
            new_names.update(zip(theirs, fitting[0], strict=True))
        elif counts_apart and all(len(at := _numbers(name)) == 1 and at[0] < len(ours[family]) for name in theirs):
            new_names.update((name, ours[family][_numbers(name)[0]]) for name in theirs)
        elif ours[family] and not (set(theirs) <= set(ours[family]) or set(ours[family]) <= set(theirs)):
            raise ValueError(
                f"The state is for the copied parameters {theirs}, and this optimizer has {ours[family]}, so they "
                "cannot be matched. Make the same deep copies in the same order as when it was saved."
            )
    return {
        new_names[owner] + key.removeprefix(owner) if (owner := owners.get(key, "")) in new_names else key: value
        for key, value in saved.items()
    }
