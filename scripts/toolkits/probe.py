"""Run a toolkit's script, on real Paddle or on dualmode, and watch it through Paddle's public API.

    probe.py record FOLDER SCRIPT ...   keep the first weights, five batches and their losses, and stop
    probe.py replay FOLDER SCRIPT ...   train from those weights on those batches, keep five losses, and stop
    probe.py export FOLDER SCRIPT ...   after jit.save, compare the saved model with eager on FOLDER/unseen.json

While losses are taken, dropout is off and random tensors come from NumPy, so that both sides draw the same.
"""

import json
import os
import pickle
import random
import runpy
import sys
import time
from pathlib import Path

import numpy as np
import paddle

STEPS = 5


def mapped(function, nest):
    if isinstance(nest, dict):
        return {key: mapped(function, each) for key, each in nest.items()}
    if isinstance(nest, (list, tuple)):
        return (list if isinstance(nest, list) else tuple)(mapped(function, each) for each in nest)
    return function(nest)


def dump(nest, file):
    def plain(leaf):  # as lists and bytes, since the two sides may have different versions of NumPy
        if not isinstance(leaf, (paddle.Tensor, np.ndarray, np.generic)):
            return leaf
        array = np.asarray(leaf.numpy() if isinstance(leaf, paddle.Tensor) else leaf)
        return slice(isinstance(leaf, paddle.Tensor), (array.dtype.str, array.shape), array.tobytes())

    file.write_bytes(pickle.dumps(mapped(plain, nest)))


def load(file):
    def restored(leaf):
        if not isinstance(leaf, slice):
            return leaf
        array = np.frombuffer(leaf.step, leaf.stop[0]).reshape(leaf.stop[1]).copy()
        return paddle.to_tensor(array) if leaf.start else array

    return mapped(restored, pickle.loads(file.read_bytes()))


def draw_alike():
    generator = np.random.RandomState(0)

    def sizes(shape):
        return [int(each) for each in shape]

    def tensor(array, dtype):
        return paddle.to_tensor(array).astype(dtype or "float32")

    def uniform(shape, dtype=None, min=-1.0, max=1.0, seed=0, name=None):
        return tensor(generator.uniform(min, max, sizes(shape)), dtype)

    def randint(low=0, high=None, shape=(1,), dtype=None, name=None):
        return tensor(generator.randint(int(low), high and int(high), sizes(shape)), dtype or "int64")

    paddle.uniform, paddle.randint = uniform, randint
    paddle.rand = lambda shape, dtype=None, name=None: uniform(shape, dtype, 0.0)
    paddle.randn = lambda shape, dtype=None, name=None: tensor(generator.standard_normal(sizes(shape)), dtype)
    paddle.randperm = lambda n, dtype="int64", name=None: tensor(generator.permutation(int(n)), dtype)
    paddle.randint_like = lambda x, low=0, high=None, dtype=None: randint(low, high, x.shape, dtype or x.dtype)
    for name in ("Dropout", "Dropout2D", "Dropout3D"):
        getattr(paddle.nn, name).forward = lambda self, input: input
    for name in ("dropout", "dropout2d"):
        setattr(paddle.nn.functional, name, lambda x, *args, **kwargs: x)


def take_losses(folder, is_replay):
    losses, batches = [], iter(range(10**9))
    call, iterate, backward = paddle.nn.Layer.__call__, paddle.io.DataLoader.__iter__, paddle.Tensor.backward

    def first_call(layer, *args, **kwargs):
        if layer.training and layer.parameters():
            paddle.nn.Layer.__call__ = call
            if is_replay:
                state = load(folder / "weights")
                assert list(state) == list(layer.state_dict()), "the two sides' state_dict keys differ"
                layer.set_state_dict(state)
            else:
                dump(layer.state_dict(), folder / "weights")
        return call(layer, *args, **kwargs)

    def same_batches(loader):
        for batch in iterate(loader):
            file = folder / f"batch{(number := next(batches))}"
            if not is_replay:
                dump(batch, file)
            random.seed(number)
            np.random.seed(number)
            yield load(file) if file.exists() else batch

    def watched(loss, *args, **kwargs):
        losses.append(float(loss.astype("float32").sum()))
        (folder / f"losses-{'replay' if is_replay else 'record'}.json").write_text(json.dumps(losses))
        if len(losses) == STEPS:
            raise SystemExit(0)
        return backward(loss, *args, **kwargs)

    draw_alike()
    paddle.nn.Layer.__call__, paddle.io.DataLoader.__iter__, paddle.Tensor.backward = first_call, same_batches, watched


def check_export(folder):
    """On dualmode alone. The gap is relative to each result's largest element."""
    save = paddle.jit.save

    def checked(layer, path, *args, **kwargs):
        save(layer, path, *args, **kwargs)
        start = time.perf_counter()
        paddle.disable_static()  # PaddleOCR saves under a guard of static mode
        saved, generator = paddle.jit.load(path), np.random.default_rng(0)
        specs = saved._input_specs("forward")
        given = iter(json.loads((folder / "unseen.json").read_text()))

        def filled(spec):
            if not isinstance(spec, paddle.static.InputSpec):
                return spec
            wanted = next(given)
            array = np.array(wanted["value"]) if isinstance(wanted, dict) else generator.uniform(0, 1, wanted)
            return paddle.to_tensor(array).astype(spec.dtype)

        arguments = list(mapped(filled, specs).values())
        paddle.jit.enable_to_static(False)
        layer.eval()
        with paddle.no_grad():
            wanted, got = (paddle.utils.flatten(each(*mapped(lambda x: x, arguments))) for each in (layer, saved))
        paddle.jit.enable_to_static(True)
        pairs = [(np.asarray(a, "float64"), np.asarray(b, "float64")) for a, b in zip(wanted, got, strict=True)]
        gaps = [
            np.abs(a - b).max(initial=0) / max(np.abs(a).max(initial=0), 1e-6) if a.shape == b.shape else np.inf
            for a, b in pairs
        ]
        (folder / "export.json").write_text(json.dumps({"gap": max(gaps), "seconds": time.perf_counter() - start}))

    paddle.jit.save = checked


if __name__ == "__main__":
    mode, folder, *sys.argv = sys.argv[1:]
    check_export(Path(folder)) if mode == "export" else take_losses(Path(folder), mode == "replay")
    sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
    runpy.run_path(sys.argv[0], run_name="__main__")
