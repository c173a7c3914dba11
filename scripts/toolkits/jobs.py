"""What a row of the toolkits' table is made of. Each toolkit's module has a function `jobs(root, work)`."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

STEPS = ("train", "evaluate", "resume", "export", "predict")


@dataclasses.dataclass
class Job:
    """One model of a toolkit, as its own tools' command lines.

    A command is a script and its arguments, run in `folder`. In an argument, `{out}` is a folder that the steps of one
    side share.
    """

    model: str
    folder: Path
    #: By the names in STEPS, or any other for a row that has a single job.
    commands: dict[str, list[str]]
    #: Writes the data set and the config, if they are not there yet.
    prepare: Callable[[], None] = lambda: None
    #: Trains for at least five steps. By default it is the command `train`.
    losses_command: list[str] | None = None
    #: For each input of the exported model, an unseen shape to fill with noise, or `{"value": nested list}`.
    unseen: list | None = None
    #: By step, text that its output must have, for a tool that may fail and still exit with 0.
    success_marks: dict[str, str] = dataclasses.field(default_factory=dict)
    environment: dict[str, str] = dataclasses.field(default_factory=dict)
