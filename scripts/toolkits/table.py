"""The toolkits' table."""

import re
from pathlib import Path
from typing import NamedTuple

from scripts.toolkits.jobs import STEPS, Job

PAGE = Path(__file__).parents[2] / "docs" / "compatibility.md"
OPENING, CLOSING = "<!-- `make toolkits` writes this table. -->", "<!-- The table ends here. -->"
TOLERANCE = 1e-3


class Row(NamedTuple):
    toolkit: str
    job: Job
    found: dict

    def seconds(self, step):
        def side(name):
            key = f"{name} {step}"
            return (
                "not run" if key not in self.found else "fails" if self.found[key] is None else f"{self.found[key]:.0f}"
            )

        return f"{side('dualmode')} / {side('paddle')}" if step in self.job.commands else ""

    @property
    def loss_gaps(self):
        """Relative to Paddle's loss, or to 1 if that is less."""
        ours, theirs = (self.found.get(f"{side} losses") or [] for side in ("dualmode", "paddle"))
        return [abs(a - b) / max(abs(b), 1) for a, b in zip(ours, theirs, strict=False)]

    @property
    def passes(self):
        runs = all(
            self.found.get(f"dualmode {step}") or self.found.get(f"paddle {step}", 1) is None
            for step in self.job.commands
        )
        trains = "train" not in self.job.commands or (
            len(self.loss_gaps) == 5 and all(each <= TOLERANCE for each in self.loss_gaps)
        )
        gap = self.found.get("export gap")
        return runs and trains and (not self.job.unseen or (gap is not None and gap <= TOLERANCE))

    def cells(self):
        others = ", ".join(f"{step} {self.seconds(step)}" for step in self.job.commands if step not in STEPS)
        gaps, gap = self.loss_gaps, self.found.get("export gap")
        losses = f"{gaps[0]:.0e}, {max(gaps):.0e}" if len(gaps) == 5 else "not taken" * ("train" in self.job.commands)
        export = f"{gap:.0e}" if gap is not None else "not taken" * bool(self.job.unseen)
        return [self.toolkit, self.job.model, *map(self.seconds, STEPS), others, losses, export]


def text(rows):
    heads = ["Toolkit", "Model", *map(str.title, STEPS), "Other", "Loss gap: first, worst of five", "Export gap"]
    return "".join(
        f"| {' | '.join(cells)} |\n" for cells in (heads, ["---"] * len(heads), *(row.cells() for row in rows))
    )


def write(rows):
    between = re.compile(f"{re.escape(OPENING)}.*{re.escape(CLOSING)}", re.DOTALL)
    PAGE.write_text(between.sub(lambda _: f"{OPENING}\n\n{text(rows)}\n{CLOSING}", PAGE.read_text()))
