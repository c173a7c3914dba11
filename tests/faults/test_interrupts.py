"""Ctrl-C at each place in a training step where Python could deliver it."""

import contextlib
import signal
import sys

import numpy as np
import pytest

import dualmode as paddle
from dualmode import nn, static

X = np.linspace(-1, 1, 12, dtype="float32").reshape(4, 3)


def parts():
    net = nn.Sequential(nn.Linear(3, 2), nn.Tanh(), nn.Linear(2, 1))
    return net, paddle.optimizer.Adam(0.01, parameters=net.parameters())


def eager_training():
    net, optimizer = parts()

    def step():
        optimizer.clear_grad()
        net(paddle.to_tensor(X)).mean().backward()
        optimizer.step()

    return step, lambda: [*net.parameters(), *optimizer.state_dict().values()]


def static_training():
    main, startup, executor = static.Program(), static.Program(), static.Executor()
    with static.program_guard(main, startup):
        net, optimizer = parts()
        optimizer.minimize(loss := net(static.data("x", [4, 3])).mean())
    executor.run(startup)
    return lambda: executor.run(main, {"x": X}, [loss]), lambda: main.state_dict().values()


def interrupted(step, tried, number=signal.SIGINT):
    """Interrupt `step` at the first call or return that has not been tried. False if there is none."""
    count = len(tried)

    def watch(frame, event, argument):
        place = (frame.f_code, frame.f_lasti)
        is_ours = frame.f_globals.get("__name__", "").startswith("dualmode")
        if event in ("call", "c_return") and is_ours and place not in tried:
            tried.add(place)
            sys.setprofile(None)
            signal.raise_signal(number)

    with contextlib.suppress(KeyboardInterrupt):
        sys.setprofile(watch)
        try:
            step()
        finally:
            sys.setprofile(None)
    return len(tried) > count


@pytest.mark.parametrize("training", [eager_training, static_training])
@pytest.mark.parametrize("flags", [{"FLAGS_engine": "numpy"}, {"FLAGS_engine": "xla"}, {"FLAGS_op_by_op": True}])
def test_an_interrupted_step_is_applied_wholly_or_not_at_all(training, flags):
    paddle.set_flags(flags)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    (step, tensors), tried, outcomes = training(), set(), set()
    try:
        while True:
            for _ in range(1 if tried else 5):
                step()
            before = [np.array(each) for each in tensors()]
            if not interrupted(step, tried):
                break
            assert paddle.in_dynamic_mode() and paddle.is_grad_enabled()
            # Adam's powers of its betas are among these, and soon reach zero.
            changed = {(np.array(new) != old).any() for old, new in zip(before, tensors(), strict=True) if old.size > 1}
            assert len(changed) == 1
            outcomes |= changed
        assert outcomes == {False, True} and len(tried) > 100
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize("training", [eager_training, static_training])
def test_a_handler_can_read_the_state_at_any_moment_and_training_goes_on(training, engine):
    def started():
        paddle.seed(0)
        return training()

    def read(*arguments):
        seen.append([np.array(each) for each in tensors()])
        assert (paddle.to_tensor(X) * 2).numpy().max() == 2

    (step, tensors), tried, seen, steps = started(), set(), [], 3
    handler = signal.signal(signal.SIGTERM, read)
    try:
        for _ in range(steps):
            step()
        while interrupted(step, tried, signal.SIGTERM):
            steps += 1
        assert signal.getsignal(signal.SIGTERM) is read and len(seen) == len(tried) > 100
    finally:
        signal.signal(signal.SIGTERM, handler)
    got, (step, tensors) = [np.array(each) for each in tensors()], started()
    for _ in range(steps + 1):
        step()
    for found, wanted in zip(got, tensors(), strict=True):
        np.testing.assert_allclose(found, np.array(wanted), rtol=1e-4, atol=1e-6)
