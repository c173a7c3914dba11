"""Beam search over ragged batches. Rows are hypotheses, grouped by the prefix they extend, and those by source."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from dualmode.ops.registry import ResultShapes, Shaped, register


def _offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


@register("select_beams", differentiable=False, on_host=True)
def select_beams(
    last_ids: np.ndarray,
    last_scores: np.ndarray,
    ids: np.ndarray,
    scores: np.ndarray,
    per_source: np.ndarray,
    *,
    beam_size: int,
    end_id: int,
) -> Sequence[np.ndarray]:
    """The best of the [rows, candidates] of each source: their ids, scores and rows, and how many each row has.

    A row that has ended offers only itself. A source keeps no rows once all of its best had ended before.
    """
    if not per_source.sum() == last_ids.size == last_scores.size == len(scores) or ids.shape != scores.shape:
        raise ValueError("the ids, the scores and their LoD must all have one row for each hypothesis.")
    has_ended = last_ids.ravel() == end_id
    ids, scores = (
        np.where(has_ended[:, None], end_id, ids),
        np.where(has_ended[:, None], last_scores.reshape(-1, 1), scores),
    )
    offered = ~has_ended[:, None] | (np.arange(scores.shape[1]) == 0)
    kept = [np.zeros((0, 2), np.int64)]
    for start, end in itertools.pairwise(_offsets(per_source)):
        places = np.argwhere(offered[start:end]) + np.array([start, 0])
        best = places[np.lexsort((-places[:, 0], -scores[tuple(places.T)]))[:beam_size]]
        if not has_ended[best[:, 0]].all():
            kept.append(best[np.argsort(best[:, 0], kind="stable")])
    rows, columns = np.concatenate(kept).T
    return ids[rows, columns, None], scores[rows, columns, None], rows, np.bincount(rows, minlength=len(scores))


@select_beams.infers
def _selected_shapes(
    last_ids: Shaped, last_scores: Shaped, ids: Shaped, scores: Shaped, per_source: Shaped, **attrs: object
) -> ResultShapes:
    return [((None, 1), ids.dtype), ((None, 1), scores.dtype), ((None,), np.int64), (scores.shape[:1], np.int64)]


@register("trace_beams", differentiable=False, on_host=True)
def trace_beams(
    ids: np.ndarray, scores: np.ndarray, per_source: np.ndarray, per_prefix: np.ndarray, *, end_id: int
) -> Sequence[np.ndarray]:
    """Whole hypotheses, best first: their positions in `ids`, how many each source has, and their lengths.

    All steps lie end to end, but for `per_source`, which is [steps, sources] and counts prefixes.
    """
    first_prefix = _offsets(per_source.ravel())
    first_row, prefix_of = _offsets(per_prefix), np.repeat(np.arange(len(per_prefix)), per_prefix)
    steps, sources = per_source.shape
    ids, scores, found = ids.ravel(), scores.ravel(), []
    for source in range(sources):
        paths: list[list[int]] = []
        rows: list[int] = []
        for step in reversed(range(steps)):
            at = step * sources + source
            if not paths:
                rows = list(range(first_row[first_prefix[at]], first_row[first_prefix[at + 1]]))
                paths = [[] for _ in rows]
            for path, row in zip(paths, rows, strict=True):
                if not path or ids[row] != end_id:
                    path.append(row)
            if step:  # this step's prefixes are the rows of the one before
                start = first_row[first_prefix[(step - 1) * sources]]
                rows = [start + prefix_of[row] - first_prefix[step * sources] for row in rows]
        found.append(sorted(paths, key=lambda path: -scores[path[0]]))
    whole = [path[::-1] for paths in found for path in paths]
    return [np.array(each, np.int64) for each in ([*itertools.chain(*whole)], [*map(len, found)], [*map(len, whole)])]


trace_beams.infers(lambda *inputs, end_id: [((None,), np.int64)] * 3)
