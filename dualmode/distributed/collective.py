"""Communication among trainers. Each call finishes before it returns, whatever `sync_op` says."""

from __future__ import annotations

import enum
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from dualmode import tensor as T
from dualmode.core import aliasing
from dualmode.core.collectives import combined
from dualmode.core.context import state
from dualmode.core.sharding import off_mesh
from dualmode.core.tensor import Tensor
from dualmode.distributed import runtime
from dualmode.distributed.groups import Group, get_rank, ranks_of

__all__ = [
    "ReduceOp",
    "all_gather",
    "all_gather_object",
    "all_reduce",
    "alltoall",
    "barrier",
    "broadcast",
    "broadcast_object_list",
    "gather",
    "recv",
    "reduce",
    "reduce_scatter",
    "scatter",
    "send",
    "wait",
]


class ReduceOp(enum.IntEnum):
    """How the trainers' tensors are combined."""

    SUM, MAX, MIN, PROD, AVG = range(5)


class Task:
    """A communication that has finished."""

    def wait(self) -> bool:
        return True

    is_completed = wait


def _members(group: Group | None, peer: int | None = None) -> tuple[int, ...]:
    """The ranks that take part, or none if this trainer is not among them."""
    ranks = ranks_of(group)
    if peer is not None and peer not in ranks:
        raise ValueError(f"Trainer {peer} is not in the group, which is {list(ranks)}.")
    return ranks if get_rank() in ranks else ()


def _exchanged(tensor: Tensor, ranks: tuple[int, ...], combine: str) -> Tensor:
    runtime.connect(ranks)
    (result,) = combined([tensor], ranks, combine)
    state.mode.flush()  # the others are waiting, even if this trainer never reads the result
    return result


def _reduced(tensor: Tensor, op: int, ranks: tuple[int, ...]) -> Tensor:
    if ReduceOp(op) is ReduceOp.PROD:
        return _exchanged(tensor, ranks, "gather").prod(0).astype(tensor.dtype)
    result = _exchanged(tensor, ranks, "sum" if op == ReduceOp.AVG else ReduceOp(op).name.lower())
    return (result / len(ranks)).astype(tensor.dtype) if op == ReduceOp.AVG else result


def from_trainer(tensors: Sequence[Tensor], source: int, ranks: tuple[int, ...]) -> list[Tensor]:
    """The tensors of trainer `source`, to which the others add zeros."""
    runtime.connect(ranks)
    tensors = list(map(off_mesh, tensors))
    state.mode.flush()  # or the zeros would join ops on a mesh in some trainers only
    results = combined(tensors if get_rank() == source else [T.zeros_like(each) for each in tensors], ranks)
    state.mode.flush()
    return results


def _stacked(parts: Sequence[Tensor] | None, ranks: tuple[int, ...]) -> Tensor:
    if parts is None or len(parts) != len(ranks):
        raise ValueError(f"The list must hold one tensor for each of the {len(ranks)} trainers.")
    return T.stack(parts)


def all_reduce(tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True) -> Task:
    """Combine the trainers' tensors in place."""
    if ranks := _members(group):
        aliasing.store(tensor, _reduced(tensor, op, ranks))
    return Task()


def reduce(tensor: Tensor, dst: int, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True) -> Task:
    """Combine the trainers' tensors into that of trainer `dst`."""
    if ranks := _members(group, dst):
        result = _reduced(tensor, op, ranks)
        if get_rank() == dst:
            aliasing.store(tensor, result)
    return Task()


def broadcast(tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True) -> Task:
    """Give every trainer the tensor of trainer `src`."""
    if ranks := _members(group, src):
        aliasing.store(tensor, from_trainer([tensor], src, ranks)[0])
    return Task()


def all_gather(tensor_list: list[Tensor], tensor: Tensor, group: Group | None = None, sync_op: bool = True) -> Task:
    """Fill the list with each trainer's tensor. They must have one shape."""
    if ranks := _members(group):
        tensor_list[:] = T.unstack(_exchanged(tensor, ranks, "gather"))
    return Task()


def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """Fill the list of trainer `dst` with each trainer's tensor. They must have one shape."""
    if ranks := _members(group, dst):
        everything = _exchanged(tensor, ranks, "gather")
        if get_rank() == dst and gather_list is not None:
            gather_list[:] = T.unstack(everything)
    return Task()


def all_gather_object(object_list: list[Any], obj: object, group: Group | None = None) -> None:
    """Fill the list with each trainer's object. They are pickled, so the trainers must trust each other."""
    if ranks := _members(group):
        data = np.frombuffer(pickle.dumps(obj), np.uint8)
        longest = _exchanged(T.to_tensor(len(data)), ranks, "max").item()
        rows = _exchanged(T.to_tensor(np.pad(data, (0, (1 << longest.bit_length()) - len(data)))), ranks, "gather")
        object_list[:] = [pickle.loads(row.tobytes()) for row in rows.numpy()]


def broadcast_object_list(object_list: list[Any], src: int, group: Group | None = None) -> None:
    """Give every trainer the objects of trainer `src`."""
    if ranks := _members(group, src):
        gathered: list[list[object]] = []
        all_gather_object(gathered, object_list if get_rank() == src else None, group)
        object_list[:] = gathered[ranks.index(src)]


def alltoall(
    out_tensor_list: list[Tensor], in_tensor_list: Sequence[Tensor], group: Group | None = None, sync_op: bool = True
) -> Task:
    """Send part i to trainer i, and fill `out_tensor_list` with the parts received."""
    if ranks := _members(group):
        everything = _exchanged(_stacked(in_tensor_list, ranks), ranks, "gather")
        out_tensor_list[:] = T.unstack(everything[:, ranks.index(get_rank())])
    return Task()


def scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor] | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Write part i of trainer `src`'s list to trainer i's tensor."""
    if ranks := _members(group, src):
        parts = _stacked(tensor_list if get_rank() == src else [tensor] * len(ranks), ranks)
        aliasing.store(tensor, from_trainer([parts], src, ranks)[0][ranks.index(get_rank())])
    return Task()


def reduce_scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor],
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Combine part i of every trainer's list into trainer i's tensor."""
    if ranks := _members(group):
        aliasing.store(tensor, _reduced(_stacked(tensor_list, ranks), op, ranks)[ranks.index(get_rank())])
    return Task()


def send(tensor: Tensor, dst: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Hand the tensor to trainer `dst`, once that calls `recv`."""
    if _members(group, dst):
        from_trainer([tensor], get_rank(), tuple(sorted({get_rank(), dst})))
    return Task()


def recv(tensor: Tensor, src: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Write what trainer `src` sends to the tensor."""
    if _members(group, src):
        aliasing.store(tensor, from_trainer([tensor], src, tuple(sorted({get_rank(), src})))[0])
    return Task()


def barrier(group: Group | None = None) -> None:
    """Wait until every trainer has come here."""
    if ranks := _members(group):
        _exchanged(T.to_tensor(0), ranks, "sum").item()


def wait(tensor: Tensor, group: Group | None = None, use_calc_stream: bool = True) -> None:
    """Does nothing: reading a tensor waits for its communication."""
