"""Run by real Paddle, on Python 3.7 or later: save each case as a model, load it again, and record its results."""

from __future__ import annotations

import hashlib
import signal
import sys
from pathlib import Path
from typing import Any

import numpy as np

from scripts.one_op.cases import cases
from scripts.one_op.inputs import INPUTS


def folder_name(case: str) -> str:
    return hashlib.sha256(case.encode()).hexdigest()[:12]


class _Names(dict):  # type: ignore[type-arg]
    """Declares an input when a case first names it."""

    def __init__(self, declare: Any, **known: Any) -> None:
        super().__init__(known)
        self.declare = declare

    def __missing__(self, name: str) -> Any:
        self[name] = self.declare(name, INPUTS[name].shape, str(INPUTS[name].dtype))
        return self[name]


def _append_op(program: Any, kind: str, outputs: str = "Out", **given: Any) -> list[Any]:
    block = program.global_block()
    inputs = {name: value for name, value in given.items() if name[0].isupper()}
    attrs = {name: value for name, value in given.items() if name not in inputs}
    if "_interp" in kind:
        attrs["interp_method"] = kind.partition("_")[0]
    made = {slot: block.create_var(dtype="float32") for slot in outputs.split()}
    block.append_op(type=kind, inputs=inputs, outputs=made, attrs=attrs)
    return [variable for slot, variable in made.items() if slot not in ("XShape", "MidOut")]


def _record(paddle: Any, version: str, case: str, folder: Path) -> None:
    is_fluid = version == "1.8"
    static = paddle.fluid if is_fluid else paddle.static
    program, startup, executor = static.Program(), static.Program(), static.Executor(static.cpu_places(1)[0])
    modules = {"L": static.layers} if is_fluid else {"L": paddle, "F": paddle.nn.functional, "C": paddle._C_ops}
    names = _Names(static.data, P=paddle, np=np, op=lambda *a, **k: _append_op(program, *a, **k), **modules)
    with static.scope_guard(static.global_scope().new_scope()), static.program_guard(program, startup):
        made = eval(case, {}, names)
        results = [each for each in (made if isinstance(made, (list, tuple)) else [made]) if each is not None]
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
            loaded, feeds, fetches = static.load_inference_model(str(folder / "model"), executor)
        answers = executor.run(loaded, {name: INPUTS[name] for name in feeds}, fetches, return_numpy=False)
    np.savez(str(folder / "results.npz"), *map(np.array, answers), **{name: INPUTS[name] for name in feeds})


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
