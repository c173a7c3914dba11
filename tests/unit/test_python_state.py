"""`to_static` follows the Python state that it reads, and `jit.save` never freezes any in silence."""

import array
import collections
import dataclasses
import itertools
import random
import types
import warnings

import numpy as np
import pytest

import dualmode as paddle
from dualmode import nn
from dualmode.errors import CaptureError
from dualmode.static import InputSpec


@dataclasses.dataclass(slots=True)
class Slotted:
    factor: float = 2.0


class Attributes(dict):
    pass


def subclass():
    return type("Child", (type("Parent", (), {"factor": 2.0}),), {})()


def having_factor(holder):
    holder.factor = 2.0
    return holder


def set_factor(holder):
    holder.factor = 5.0


def set_item(holder):
    holder[4500] = 5


#: How to make the state, read it, and change it.
STATES = {
    "slot": (Slotted, lambda held: held.factor, set_factor),
    "inherited": (subclass, lambda held: held.factor, lambda held: set_factor(type(held).__base__)),
    "overridden": (subclass, lambda held: held.factor, lambda held: set_factor(type(held))),
    "class": (lambda: type(subclass()), lambda held: getattr(held, "factor", 0), set_factor),
    "module": (lambda: having_factor(types.ModuleType("settings")), lambda held: held.factor, set_factor),
    "function": (lambda: having_factor(lambda: None), lambda held: held.factor, set_factor),
    "dict's attribute": (lambda: having_factor(Attributes()), lambda held: held.factor, set_factor),
    "set": (lambda: {1, 2}, len, lambda held: held.add(3)),
    "long list": (lambda: [2] * 5000, lambda held: held[4500], set_item),
    "long dict": (lambda: dict.fromkeys(range(5000), 2), lambda held: held[4500], set_item),
    "long array": (lambda: np.full(5000, 2), lambda held: int(held[4500]), set_item),
    "objects": (lambda: np.full(5000, 2, object), lambda held: held[4500], set_item),
    "bytes": (lambda: bytearray([2] * 5000), lambda held: held[4500], set_item),
    "typed array": (lambda: array.array("i", [2] * 5000), lambda held: held[4500], set_item),
    "chain": (lambda: collections.ChainMap({4500: 2}), lambda held: held[4500], set_item),
    "scheduler": (lambda: paddle.optimizer.lr.StepDecay(2.0, 1), lambda held: held.last_lr, lambda held: held.step()),
    "its method": (lambda: paddle.optimizer.lr.StepDecay(2.0, 1), lambda held: held.get_lr(), lambda held: held.step()),
}
SOURCES = {
    "RandomState": (lambda: np.random.RandomState(0), lambda held: float(held.uniform())),
    "Generator": (lambda: np.random.default_rng(0), lambda held: float(held.uniform())),
    "Random": (lambda: random.Random(0), lambda held: held.random()),
    "bound draw": (lambda: random.Random(0).random, lambda held: held()),
    "count": (lambda: itertools.count(1), next),
    "generator": (lambda: (n for n in range(1, 9)), lambda held: sum(itertools.islice(held, 2))),
    "bound next": (lambda: itertools.count(1).__next__, lambda held: held()),
}


class Scaled(nn.Layer):
    def __init__(self, held, read):
        super().__init__()
        self.held, self.read = held, read

    def forward(self, x):
        return x * self.read(self.held)


@pytest.mark.parametrize("name", STATES)
def test_a_change_takes_effect(name):
    make, read, change = STATES[name]
    net, x = paddle.jit.to_static(Scaled(make(), read), full_graph=True), paddle.ones([1])
    assert net(x).item() == 2
    captured = net.forward._latest
    assert net(x).item() == 2 and net.forward._latest is captured
    change(net.held)
    assert net(x).item() == pytest.approx(read(net.held)) != 2


@pytest.mark.parametrize("name", SOURCES)
def test_a_source_of_new_values_is_never_frozen_and_loses_none(name):
    (make, read), x = SOURCES[name], paddle.ones([1])
    eager, net = Scaled(make(), read), Scaled(make(), read)
    with pytest.raises(CaptureError, match="for ever"):
        paddle.jit.save(net, "model", [InputSpec([1])], check=False)
    with pytest.warns(UserWarning, match="runs eagerly"):
        assert [paddle.jit.to_static(net)(x).item() for _ in range(3)] == [eager(x).item() for _ in range(3)]


def test_a_generator_made_inside_needs_a_seed():
    def jittered(x, seed):
        return x * float(np.random.default_rng(seed).uniform())

    converted = paddle.jit.to_static(jittered, full_graph=True)
    assert converted(paddle.ones([1]), 3).item() == jittered(paddle.ones([1]), 3).item()
    with pytest.raises(CaptureError, match="draws from"):
        converted(paddle.ones([1]), None)


class WarmingUp(nn.Layer):
    steps = 0

    def forward(self, x):
        self.steps += 1
        return x * min(1, self.steps // 1000)


class FirstCall(nn.Layer):
    def __init__(self):
        super().__init__()
        self.is_ready = False

    def forward(self, x):
        if not self.is_ready:
            self.is_ready = True
        return x + 1


class ByText(nn.Layer):
    def forward(self, x):
        assert x.ndim == 1, f"not {x.shape}"
        return x * {"7": 2}.get(f"{x.shape[0]}", 1)


@pytest.mark.parametrize(("kind", "line"), [(WarmingUp, 1), (FirstCall, 2), (ByText, 2)])
def test_saving_warns_at_the_line_that_it_freezes(kind, line):
    with pytest.warns(UserWarning, match="may then answer differently") as caught:
        paddle.jit.save(kind(), "model", [InputSpec([None])])
    assert {(each.filename, each.lineno) for each in caught} == {
        (__file__, kind.forward.__code__.co_firstlineno + line)
    }


def test_a_size_in_a_string_is_the_real_one_under_to_static():
    net = paddle.jit.to_static(ByText(), [InputSpec([None])], full_graph=True)
    assert [net(paddle.ones([size]))[0].item() for size in (3, 7)] == [1, 2]


def test_messages_and_values_that_are_only_written_need_no_warning():
    class Talkative(nn.Layer):
        def __init__(self):
            super().__init__()
            self.was_called = False

        def forward(self, x):
            print(f"shape {x.shape}")
            self.was_called = True
            return x + 1

    with warnings.catch_warnings(action="error"):
        paddle.jit.save(Talkative(), "model", [InputSpec([None])])
    assert paddle.jit.load("model")(paddle.ones([1])).item() == 2


def test_results_may_be_nested_or_slotted_records():
    @dataclasses.dataclass(frozen=True)
    class Outer:
        inner: Slotted

    converted = paddle.jit.to_static(lambda x: Outer(Slotted(x * 2)), full_graph=True)
    assert [converted(paddle.full([1], number)).inner.factor.item() for number in (1.0, 3.0)] == [2, 6]
