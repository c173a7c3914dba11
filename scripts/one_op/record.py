"""Run by real Paddle, on Python 3.7 or later: save each case as a model, load it again, and record its results."""

from __future__ import annotations

import functools
import hashlib
import json
import signal
import sys
from pathlib import Path
from typing import Any

import numpy as np

from scripts.one_op.cases import cases
from scripts.one_op.inputs import INPUTS, LENGTHS


def folder_name(case: str) -> str:
    return hashlib.sha256(case.encode()).hexdigest()[:12]


class _Names(dict):  # type: ignore[type-arg]
    """Declares an input when a case first names it."""

    def __init__(self, declare: Any, **known: Any) -> None:
        super().__init__(known)
        self.declare = declare

    def __missing__(self, name: str) -> Any:
        array = INPUTS[name]
        if name in LENGTHS:
            self[name] = self.declare(name, (-1, *array.shape[1:]), str(array.dtype), len(LENGTHS[name]))
        else:
            self[name] = self.declare(name, array.shape, str(array.dtype))
        return self[name]


def _append_op(program: Any, kind: str, outputs: str = "Out", **given: Any) -> list[Any]:
    block = program.global_block()
    inputs = {name: value for name, value in given.items() if name[0].isupper()}
    attrs = {name: value for name, value in given.items() if name not in inputs}
    if "_interp" in kind:
        attrs["interp_method"] = kind.partition("_")[0]
    slots = [(slot, block.create_var(dtype="float32")) for slot in outputs.split()]
    made = {slot.strip("_"): [variable for other, variable in slots if other == slot] for slot, _ in slots}
    block.append_op(type=kind, inputs=inputs, outputs=made, attrs=attrs)
    return [variable for slot, variable in slots if slot not in ("XShape", "MidOut") and slot[0] != "_"]


def _append_unchecked(program: Any, kind: str, output: str = "Out", **given: Any) -> Any:
    """An op without a kernel in this build, for which Paddle will not work out shapes."""
    block = program.global_block()
    made, op = block.create_var(dtype="float32", shape=[-1]), block.desc.append_op()
    op.set_type(kind)
    op.set_output(output, [made.name])
    for name, value in given.items():
        if hasattr(_listed(value)[0], "block"):
            op.set_input(name, [each.name for each in _listed(value)])
        else:
            op._set_attr(name, value)
    block._sync_with_cpp()
    return made


def _listed(made: Any) -> list[Any]:
    if isinstance(made, (list, tuple)):
        return [each for part in made for each in _listed(part)]
    return [] if made is None else [made]


def _feed(paddle: Any, name: str) -> Any:
    base = paddle.fluid if hasattr(paddle, "fluid") else paddle.base
    return base.create_lod_tensor(INPUTS[name], LENGTHS[name], base.CPUPlace()) if name in LENGTHS else INPUTS[name]


def _attend(paddle: Any, projected: Any, mask: Any, factor: float) -> Any:
    """Attention with two heads, from [batch, steps, 3 * width]."""
    parts = [paddle.split(each, 2, -1) for each in paddle.split(projected, 3, -1)]
    softmax = paddle.nn.functional.softmax
    heads = [softmax(paddle.matmul(q, k, False, True) * factor + mask) @ v for q, k, v in zip(*parts)]  # noqa: B905
    return paddle.concat(heads, -1)


def _record(paddle: Any, version: str, case: str, folder: Path) -> None:
    is_fluid, (saved, _, unfused) = version == "1.8", case.partition(" ~ ")
    static = paddle.fluid if is_fluid else paddle.static
    program, startup, executor = static.Program(), static.Program(), static.Executor(static.cpu_places(1)[0])
    modules = {"L": static.layers} if is_fluid else {"L": paddle, "F": paddle.nn.functional, "C": paddle._C_ops}
    names = _Names(
        static.data,
        P=paddle,
        np=np,
        op=functools.partial(_append_unchecked if unfused else _append_op, program),
        **modules,
    )
    initializer = (static if is_fluid else paddle.nn).initializer.Normal(0.0, 0.5)
    names["w"] = lambda *shape: modules["L"].create_parameter(list(shape), "float32", default_initializer=initializer)
    with static.scope_guard(static.global_scope().new_scope()), static.program_guard(program, startup):
        results = _listed(eval(saved, {}, names))
        # A model needs an input, even if its op has none.
        fed = [name for name in names if name in INPUTS]
        if not fed:
            fed, results = ["factor"], [*results, names["factor"] * 2]
        executor.run(startup)
        if is_fluid:  # which scales each result by 1 when it saves, and cannot scale booleans
            results = [each.astype("int32") if "BOOL" in str(each.dtype) else each for each in results]
            static.io.save_inference_model(str(folder), fed, results, executor, program)
            loaded, feeds, fetches = static.io.load_inference_model(str(folder), executor)
        else:
            static.save_inference_model(str(folder / "model"), [names[name] for name in fed], results, executor)
            feeds = fed
            if not unfused:
                loaded, feeds, fetches = static.load_inference_model(str(folder / "model"), executor)
        if unfused:
            loaded = static.Program()
            with static.program_guard(loaded):
                names = _Names(static.data, P=paddle, np=np, attend=functools.partial(_attend, paddle), **modules)
                fetches = _listed(eval(unfused, {}, names))
        answers = executor.run(loaded, {name: _feed(paddle, name) for name in feeds}, fetches, return_numpy=False)
    stored = {name: INPUTS[name] for name in feeds}
    lengths = {name: LENGTHS[name] for name in feeds if name in LENGTHS}
    lengths.update(
        {str(at): each.recursive_sequence_lengths() for at, each in enumerate(answers) if version < "3" and each.lod()}
    )
    if lengths:
        (folder / "lengths.txt").write_text(json.dumps(lengths))
    np.savez(str(folder / "results.npz"), *map(np.array, answers), **stored)


def main(version: str, root: Path) -> None:
    import paddle

    if version != "1.8":
        paddle.enable_static()
    for case in cases(version):
        folder = root / folder_name(case)
        if not folder.exists():  # so a case that crashes Paddle is passed over by the next run
            folder.mkdir(parents=True)
            (folder / "case.txt").write_text(case)
            signal.alarm(20)  # some never end, such as an integer to the power of -1
            try:
                _record(paddle, version, case, folder)
            except Exception as error:
                (folder / "rejected.txt").write_text(repr(error))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
