"""In a group of one. tests/distributed has several."""

from dualmode.core.collectives import combined
from tests.ops.record import floats, integers, record

record("collective", lambda *xs: combined(xs, (0,)), lambda *xs: xs, floats(2, 3), integers(2), floats(4), grad=False)
record("collective:gather", lambda x: combined([x], (0,), "gather"), lambda x: x[None], floats(2, 3), grad=False)
