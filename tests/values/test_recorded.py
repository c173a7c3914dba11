"""Public functions and layers against the results of Paddle 3.3.1."""

import json
import operator

import numpy as np
import pytest

import dualmode as paddle
from tests.values import recording

RECORDED = json.loads(recording.RECORDED.read_text())


@pytest.mark.parametrize("name", recording.CALLS)
def test_a_call_gives_what_paddle_does(name):
    results, overwritten = recording.run(paddle, name, operator.attrgetter(name)(paddle))
    expected, overwritten_by_paddle = RECORDED[name]
    assert [each[:2] for each in results] == [each[:2] for each in expected]
    for (*_, values), (*_, wanted) in zip(results, expected, strict=True):
        np.testing.assert_allclose(values, wanted, rtol=2e-5, atol=2e-6)
    assert overwritten == overwritten_by_paddle
