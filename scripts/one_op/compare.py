"""Load one recorded model in dualmode, and judge its results against Paddle's."""

from __future__ import annotations

import json
import re
from pathlib import Path

import numpy as np

import dualmode
from dualmode import fluid
from dualmode.errors import FileFormatError

VERDICTS = AGREES, REFUSED, LISTED, DIFFERS, REJECTED = "agrees", "refused", "listed", "differs", "rejected by Paddle"
#: Where Paddle's answer is an accident of its kernel. docs/paddle-files.md lists these for users.
_ACCIDENTS = {
    r"\.(sign|relu|max|min|argmax|argmin|maximum|minimum|elementwise_m(ax|in))\(wild": "Paddle drops a NaN",
    r"(log_?sigmoid|softplus|hard_?swish|softshrink|thresholded_relu|_mod)\(wild": "Paddle makes NaN of an infinity",
    r"(2\.6|3\.0) P.digamma|affine_grid\(theta, \[2, 1, 1,": "Paddle gives NaN at a pole",
    r"pool.d\(\w+, 2, (.avg., )?2, 1, (ceil_mode=)?True, (exclusive=)?True": "Paddle gives NaN for an empty window",
    r"pow\(whole_left": "the integer 0 has no negative power",
    r"fusion_gru.*origin_mode": "Paddle's plain kernel ignores origin_mode",
    r"3\.3 C.dequantize_linear": "Paddle runs the kernel of quantize_linear",
    r"top_?k.*ties": "Paddle gives equal elements in no particular order",
    r"1\.8 .*(reduce_\w+\(counts, |frobenius.*dim=)\[0, 1\]": "1.8 does not reduce a matrix over both named axes",
    r"(2\.6|3\.[01]) P.cast\(edges, .float16": "Paddle cuts digits off where later releases round",
}


def judge(folder: Path, version: str) -> tuple[str, str]:
    """The verdict, and its reason."""
    verdict, reason = _compared(folder)
    case = f"{version} {(folder / 'case.txt').read_text()}"
    accident = next((why for pattern, why in _ACCIDENTS.items() if re.search(pattern, case)), None)
    return (LISTED, f"{accident}: {reason}") if verdict == DIFFERS and accident else (verdict, reason)


def _compared(folder: Path) -> tuple[str, str]:
    if not (folder / "results.npz").exists():
        return REJECTED, ""
    with np.load(folder / "results.npz") as stored:
        recorded = dict(stored)
    wanted = [recorded.pop(name) for name in list(recorded) if name.startswith("arr_")]
    lengths = json.loads(file.read_text()) if (file := folder / "lengths.txt").exists() else {}
    for name in lengths.keys() & recorded.keys():
        recorded[name] = fluid.create_lod_tensor(recorded[name], lengths[name], fluid.CPUPlace())
    executor = dualmode.static.Executor()
    try:
        with dualmode.static.scope_guard(dualmode.static.Scope()):
            program, _, fetches = dualmode.static.load_inference_model(str(folder), executor)
            results = executor.run(program, recorded, fetches, return_numpy=False)
    except (NotImplementedError, FileFormatError, ValueError, IndexError) as error:
        is_clear = "damaged or malformed" not in str(error)  # which these files are not
        return REFUSED if is_clear else DIFFERS, str(error).replace(str(folder), "")
    for at, (fetched, answer) in enumerate(zip(results, wanted, strict=True)):
        result = np.array(fetched)
        if (result.shape, result.dtype) != (answer.shape, answer.dtype):
            return DIFFERS, f"{result.dtype}{list(result.shape)}, not {answer.dtype}{list(answer.shape)}"
        is_same = np.isclose(result, answer, 1e-4, 1e-5, True) if answer.dtype.kind == "f" else result == answer
        if not is_same.all():
            places = np.flatnonzero(~is_same)[:5]
            return DIFFERS, f"{result.ravel()[places]}, not {answer.ravel()[places]}, at {places}"
        if str(at) in lengths and fetched.recursive_sequence_lengths() != lengths[str(at)]:
            return DIFFERS, f"the lengths {fetched.recursive_sequence_lengths()}, not {lengths[str(at)]}"
    return AGREES, ""
