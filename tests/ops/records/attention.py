import numpy as np
from scipy.special import softmax

from dualmode.core.dispatch import apply
from dualmode.errors import ShapeError
from dualmode.ops.attention import attention
from tests.ops.record import floats, record


def attended(q, k, v):
    scores = np.einsum("bqhw,bkhw->bhqk", q, k) * 0.7 + np.triu(np.full((q.shape[1], k.shape[1]), -np.inf), 1)
    return np.einsum("bhqk,bkhw->bqhw", softmax(scores, -1), v).astype(q.dtype)


def call(q, k, v):
    return apply(attention, q, k, v, scale=0.7, causal=True)


record(
    "attention",
    call,
    attended,
    floats(2, 3, 2, 4),
    floats(2, 5, 2, 4),
    floats(2, 5, 2, 4),
    rejects=[(ShapeError, "differ only in length", lambda q, k, v: call(q, k[..., :3], v))],
)
