"""Judge what dualmode left against what Paddle left."""

import numpy as np

#: Of the largest value in a tensor.
TOLERANCES = {"float16": 1e-2, "bfloat16": 3e-2, "float64": 1e-6, "complex128": 1e-6, "number": 1e-5}
TOLERANCE = 1e-4


def difference(theirs, ours, varies):
    """How two notes differ, or None. `varies` is what Paddle's changes with the seed: "values", "shape" or None."""
    if ours is None:
        return None if varies == "shape" else "is missing"
    if theirs[0] != ours[0] or (theirs[1] != ours[1] and varies != "shape"):
        return f"is {ours[0]} {ours[1]}, not {theirs[0]} {theirs[1]}"
    if varies or theirs[2] is None:
        return None
    if ours[2] is None:
        return "has no values"
    expected, actual = np.array(theirs[2]), np.array(ours[2])
    is_exact = "int" in theirs[0] or theirs[0] in ("bool", "image")
    scale = max(np.abs(expected[np.isfinite(expected)]).max(initial=0), 1e-2)
    limit = 0 if is_exact else scale * TOLERANCES.get(theirs[0], TOLERANCE)
    wrong = ~np.isclose(actual, expected, rtol=0, atol=limit, equal_nan=True)
    return f"has {actual[wrong][:3]}, not {expected[wrong][:3]}" if wrong.any() else None


def verdict(theirs, ours):
    """One of "values", "shapes", "runs", "differs" and "fails", and the detail of the last two."""
    if ours["error"]:
        return "fails", ours["error"]
    for name, note in theirs["notes"].items():
        if found := difference(note, ours["notes"].get(name), theirs["varying"].get(name)):
            return "differs", f"{name} {found}"
    if not theirs["notes"]:
        return "runs", ""
    is_whole = not theirs["varying"] and any(note[2] is not None for note in theirs["notes"].values())
    return "values" if is_whole else "shapes", ""
