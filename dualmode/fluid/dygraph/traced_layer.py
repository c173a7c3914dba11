"""A TracedLayer that saves to a folder."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from dualmode import jit
from dualmode.core.context import eagerly
from dualmode.formats.saving import Format, write_in_folder
from dualmode.io.paths import PathLike


class TracedLayer(jit.TracedLayer):
    """The ops of one call of a layer. It shares the layer's live parameters, and takes any batch size."""

    def save_inference_model(
        self,
        dirname: PathLike,
        feed: Sequence[int] | None = None,
        fetch: Sequence[int] | None = None,
        *,
        format: Format = "dualmode",
    ) -> None:
        """Write the test-mode trace for `fluid.io.load_inference_model`. `feed` and `fetch` choose by position."""
        with eagerly():
            write_in_folder(self._inference_model(feed, fetch), Path(dirname), format)
