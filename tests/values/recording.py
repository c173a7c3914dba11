"""Runs the tables of calls on dualmode and on Paddle alike. To record `recorded.json` again, with Paddle 3.3:

    python -m tests.values.recording

A table maps names, which are paths under `paddle`, to `call(function, inputs)`.
"""

import json
import operator
import zlib
from pathlib import Path

import numpy as np

from tests.values import layer_calls, tensor_calls, vision_calls

RECORDED = Path(__file__).with_name("recorded.json")


def floats(*shape, low=-1.0, high=1.0, key=""):
    return np.random.RandomState(zlib.crc32(repr((shape, key)).encode())).uniform(low, high, shape).astype("float32")


_X, _SQUARE = floats(2, 3), floats(3, 3) + 2 * np.eye(3, dtype="float32")
ARRAYS = {
    "x": _X,
    "wide": 5 * _X,
    "y": floats(2, 3, key="y"),
    "tied": np.where([[1, 0, 0], [0, 1, 0]], _X, floats(2, 3, key="y")),
    "positive": floats(2, 3, low=1.1, high=4, key="positive"),
    "shares": floats(2, 3, low=0.1, high=0.9, key="shares"),
    "odd": np.array([[np.nan, 1, -np.inf], [2, np.inf, 0]], "float32"),
    "gaps": np.array([[np.nan, 1, 4], [2, -3, np.nan]], "float32"),
    "complex": _X + 1j * floats(2, 3, key="y"),
    "vector": floats(3),
    "square": _SQUARE,
    "gram": _SQUARE @ _SQUARE.T,
    "cube": floats(2, 3, 2),
    "signal": floats(1, 2, 4),
    "image": floats(1, 2, 3, 4),
    "volume": floats(1, 2, 2, 2, 4),
    "ints": np.array([[12, -7, 5], [0, 9, 6]], "int64"),
    "counts": np.array([[3, 2, 1], [4, 2, 4]], "int64"),
    "places": np.array([[2, 0, 2], [1, 1, 0]], "int64"),
    "mask": _X > 0,
    "other_mask": np.array([[True, False, True], [False, False, True]]),
}


class Inputs:
    """Each attribute is a new tensor with the values in ARRAYS. Calling it makes a tensor of any data."""

    def __init__(self, paddle):
        self.paddle, self.made = paddle, []

    def __getattr__(self, name):
        self.made.append((self(ARRAYS[name]), ARRAYS[name]))
        return self.made[-1][0]

    def __call__(self, data, dtype=None):
        return self.paddle.to_tensor(data, dtype)

    def floats(self, *shape, **options):
        return self(floats(*shape, **options))

    def filled(self, layer):
        """The layer, with weights that depend only on their shapes and order."""
        for at, weight in enumerate(each for each in layer.parameters() if not each.stop_gradient):
            weight.set_value(floats(*weight.shape, key=str(at)))
        return layer


CALLS = {
    name: call
    for table in (tensor_calls.CALLS, layer_calls.CALLS, vision_calls.CALLS)
    for names, call in table.items()
    for name in names.split()
}


def arrays_in(result):
    if isinstance(result, (list, tuple)) and not all(isinstance(each, (int, float)) for each in result):
        return [array for each in result for array in arrays_in(each)]
    return [result.numpy() if hasattr(result, "numpy") else np.asarray(result)]


def described(array):
    values = np.stack([array.real, array.imag]) if array.dtype.kind == "c" else array
    return [array.dtype.name, list(array.shape), [float(f"{each:.7g}") for each in values.ravel().tolist()]]


def run(paddle, name, function):
    """Each result as [dtype, shape, values], and which of the named inputs the call overwrote."""
    inputs = Inputs(paddle)
    results = [described(each) for each in arrays_in(CALLS[name](function, inputs))]
    after = [(tensor.numpy(), array) for tensor, array in inputs.made]
    return results, [at for at, pair in enumerate(after) if not np.array_equal(*pair, equal_nan=True)]


if __name__ == "__main__":
    import paddle

    def in_paddle(name):
        """Paddle has many in-place functions only as methods."""
        return operator.attrgetter(name)(paddle if "." in name or hasattr(paddle, name) else paddle.Tensor)

    rows = [f'"{name}":{json.dumps(run(paddle, name, in_paddle(name)), separators=(",", ":"))}' for name in CALLS]
    RECORDED.write_text("{\n" + ",\n".join(rows) + "\n}\n")
