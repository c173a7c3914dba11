"""Passing messages along the edges of a graph, and reducing segments of rows."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from dualmode.core.annotations import IntLike
from dualmode.core.operands import number_attr, operand
from dualmode.core.symbolic import is_fixed
from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import INT64
from dualmode.tensor import arange, concat, gather, rand, unsqueeze, zeros
from dualmode.tensor.scattering import put

__all__ = [
    "reindex_graph",
    "reindex_heter_graph",
    "sample_neighbors",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_sum",
    "send_u_recv",
    "send_ue_recv",
    "send_uv",
    "weighted_sample_neighbors",
]

_MESSAGES = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}


def _message(left: Tensor, right: Tensor, message_op: str) -> Tensor:
    """Axis 0 lists the edges, and the other axes broadcast."""
    if message_op not in _MESSAGES:
        raise ValueError(f"message_op must be one of {', '.join(_MESSAGES)}, not {message_op!r}.")
    rank = max(left.ndim, right.ndim)
    return _MESSAGES[message_op](*(unsqueeze(each, [1] * (rank - each.ndim)) for each in (left, right)))


def _receive(messages: Tensor, index: Tensor, reduce_op: str, count: IntLike) -> Tensor:
    if reduce_op not in ("sum", "mean", "max", "min"):
        raise ValueError(f"reduce_op must be sum, mean, max or min, not {reduce_op!r}.")
    empty = zeros([count, *messages.shape[1:]], messages.dtype)
    return put(empty, [operand(index).flatten()], messages, reduce_op, include_self=False)


def _node_count(x: Tensor, out_size: IntLike | None) -> Any:
    size = 0 if out_size is None else number_attr(out_size)
    if is_fixed(size):
        return size if size > 0 else x.shape[0]
    size = operand(size, INT64)
    return (size > 0).where(size, x.shape[0])


def send_u_recv(
    x: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    reduce_op: str = "sum",
    out_size: IntLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Send row `src_index[i]` of `x` to row `dst_index[i]`, and reduce what arrives. A row that gets nothing is 0."""
    return _receive(gather(x, src_index), dst_index, reduce_op, _node_count(x, out_size))


def send_ue_recv(
    x: Tensor,
    y: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str = "add",
    reduce_op: str = "sum",
    out_size: IntLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`send_u_recv`, with each row combined on its way with its edge's row of `y`."""
    return _receive(_message(gather(x, src_index), y, message_op), dst_index, reduce_op, _node_count(x, out_size))


def send_uv(
    x: Tensor, y: Tensor, src_index: Tensor, dst_index: Tensor, message_op: str = "add", name: str | None = None
) -> Tensor:
    """For each edge, its source's row of `x` combined with its destination's row of `y`."""
    return _message(gather(x, src_index), gather(y, dst_index), message_op)


def _segments(data: Tensor, ids: Tensor, reduce_op: str) -> Tensor:
    return _receive(data, ids, reduce_op, concat([ids + 1, zeros([1], ids.dtype)]).max())


def segment_sum(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Row i is the sum of the rows whose id is i."""
    return _segments(data, segment_ids, "sum")


def segment_mean(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Row i is the mean of the rows whose id is i, or 0 if there are none."""
    return _segments(data, segment_ids, "mean")


def segment_max(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Row i is the maximum of the rows whose id is i, or 0 if there are none."""
    return _segments(data, segment_ids, "max")


def segment_min(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Row i is the minimum of the rows whose id is i, or 0 if there are none."""
    return _segments(data, segment_ids, "min")


def reindex_heter_graph(
    x: Tensor,
    neighbors: Sequence[Tensor],
    count: Sequence[Tensor],
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """`reindex_graph` of several kinds of edge, with one numbering for them all."""
    ids, first, groups = concat([x, *neighbors]).unique(return_index=True, return_inverse=True)
    order = first.argsort()
    sources = gather(order.argsort(), groups[x.shape[0] :]).astype(x.dtype)
    destinations = concat([arange(x.shape[0], dtype=x.dtype).repeat_interleave(each) for each in count])
    return sources, destinations, gather(ids, order)


def reindex_graph(
    x: Tensor,
    neighbors: Tensor,
    count: Tensor,
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Number nodes as they first appear, where node `x[i]` has the next `count[i]` of `neighbors`.

    Gives each edge's source and destination in the new numbers, and the old id of each number.
    """
    return reindex_heter_graph(x, [neighbors], [count])


def weighted_sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    edge_weight: Tensor | None,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """`sample_neighbors`, where each draw takes an edge in proportion to its weight."""
    if return_eids and eids is None:
        raise ValueError("return_eids=True needs `eids`, the id of each edge.")
    nodes, bounds = input_nodes.flatten(), colptr.flatten().astype("int64")
    starts = gather(bounds, nodes)
    degrees = gather(bounds, nodes + 1) - starts
    owners = arange(nodes.shape[0]).repeat_interleave(degrees)
    ranks = arange(owners.shape[0]) - gather(degrees.cumsum() - degrees, owners)
    edges = gather(starts, owners) + ranks
    if sample_size >= 0:
        # Each edge waits for an exponential time at its weight's rate, and each node takes its earliest.
        waits = -rand([edges.shape[0]], "float64").log()
        order = (waits if edge_weight is None else waits / gather(edge_weight.flatten(), edges)).argsort()
        chosen = gather(order, gather(owners, order).argsort())[ranks < sample_size]
        edges, degrees = gather(edges, chosen.sort()), degrees.clip(max=sample_size)
    found = gather(row.flatten(), edges), degrees.astype("int32")
    return (*found, gather(eids.flatten(), edges)) if return_eids and eids is not None else found


def sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    perm_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Up to `sample_size` neighbours of each node, where node i has `row[colptr[i] : colptr[i + 1]]`.

    Gives them all in one vector, the count for each node, and with `return_eids` the ids of their edges.
    """
    return weighted_sample_neighbors(row, colptr, None, input_nodes, sample_size, eids, return_eids)
