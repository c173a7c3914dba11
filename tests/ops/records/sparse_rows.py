import numpy as np

from dualmode.core.dispatch import apply, apply_many
from dualmode.ops import sparse_rows
from tests.ops.record import floats, record

record(
    "merge_rows",
    lambda *xs: apply_many(sparse_rows.merge_rows, *xs, height=5),
    lambda _, v: [np.int64([1, 3, 5, 5]), np.stack([v[1], v[0] + v[3], 0 * v[0], 0 * v[0]])],
    np.int64([3, 1, 5, 3]),
    floats(4, 2),
    grad=False,
    open_batch=False,
)
record(
    "read_rows",
    lambda *xs: apply(sparse_rows.read_rows, *xs),
    lambda table, _: np.stack([table[2], 0 * table[0]]),
    floats(3, 2),
    np.int64([2, 3]),
    grad=False,
)
record(
    "write_rows",
    lambda *xs: apply(sparse_rows.write_rows, *xs),
    lambda table, _, new: np.stack([table[0], new[0], table[2]]),
    floats(3, 2),
    np.int64([1, 3]),
    floats(2, 2),
    grad=False,
)
record(
    "add_rows",
    lambda *xs: apply(sparse_rows.add_rows, *xs),
    lambda table, _, new: np.stack([table[0], table[1] + new[0] + new[2], table[2]]),
    floats(3, 2),
    np.int64([1, 3, 1]),
    floats(3, 2),
    grad=False,
)
