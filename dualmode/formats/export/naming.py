"""Names in an exported file, of which no two may be alike."""

from __future__ import annotations


class FreshNames:
    """Gives a stem as it is the first time, and then with a number."""

    def __init__(self) -> None:
        self._repeats: dict[str, int] = {}

    def __call__(self, stem: str) -> str:
        name = stem
        while name in self._repeats:
            self._repeats[stem] += 1
            name = f"{stem}_{self._repeats[stem]}"
        self._repeats[name] = 0
        return name
