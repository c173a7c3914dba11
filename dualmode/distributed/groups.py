"""This process's place among the trainers, and groups of them."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence

from dualmode.distributed import runtime

__all__ = [
    "ParallelEnv",
    "destroy_process_group",
    "get_group",
    "get_rank",
    "get_world_size",
    "init_parallel_env",
    "is_available",
    "is_initialized",
    "new_group",
]


class ParallelEnv:
    """What a launcher says about this process in the `PADDLE_*` environment variables."""

    def __init__(self) -> None:
        read = os.environ.get
        self.rank = self.local_rank = int(read("PADDLE_TRAINER_ID", "0"))  # in Paddle, `local_rank` is global too
        self.world_size = self.nranks = int(read("PADDLE_TRAINERS_NUM", "1"))
        self.device_id = self.dev_id = int(read("FLAGS_selected_gpus", "0").split(",")[0])
        self.current_endpoint = read("PADDLE_CURRENT_ENDPOINT", "")
        self.trainer_endpoints = read("PADDLE_TRAINER_ENDPOINTS", "").split(",")


@dataclasses.dataclass
class Group:
    """Trainers that communicate with each other."""

    ranks: list[int]
    id: int = 0

    @property
    def rank(self) -> int:
        return self.get_group_rank(ParallelEnv().rank)

    @property
    def nranks(self) -> int:
        return len(self.ranks)

    world_size = nranks

    def get_group_rank(self, rank: int) -> int:
        return self.ranks.index(rank) if rank in self.ranks else -1

    def is_member(self) -> bool:
        return self.rank >= 0


_groups: list[Group] = []


def get_rank(group: Group | None = None) -> int:
    """This trainer's number, from 0.

    Args:
        group: Count within this group, and not among all trainers.

    Returns:
        0 in a process that no launcher started, and -1 for a group that the trainer is not in.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.distributed.get_rank()
        0
    """
    return ParallelEnv().rank if group is None else group.rank


def get_world_size(group: Group | None = None) -> int:
    """The number of trainers.

    Args:
        group: Count only the members of this group.

    Returns:
        1 in a process that no launcher started.

    Examples:
        >>> import dualmode as paddle
        >>> paddle.distributed.get_world_size()
        1
    """
    return ParallelEnv().world_size if group is None else group.nranks


def init_parallel_env() -> Group:
    """Join the trainers, and return the group of all of them."""
    runtime.join()
    if not _groups:
        _groups.append(Group(list(range(get_world_size()))))
    return _groups[0]


def ranks_of(group: Group | None) -> tuple[int, ...]:
    if group is None and get_world_size() > 1 and not _groups:
        raise RuntimeError("Call distributed.init_parallel_env() before the trainers communicate.")
    return tuple(range(get_world_size()) if group is None else group.ranks)


def is_available() -> bool:
    """Whether this package can be used."""
    return True


def is_initialized() -> bool:
    """Whether `init_parallel_env` has been called."""
    return bool(_groups)


def new_group(ranks: Sequence[int] | None = None, backend: str | None = None, timeout: object = None) -> Group:
    """A group of some trainers: by default, all."""
    everyone = init_parallel_env().ranks
    if not set(ranks or ()) <= set(everyone):
        raise ValueError(f"The trainers are {everyone}, so there can be no group of {ranks}.")
    _groups.append(Group(sorted(everyone if ranks is None else ranks), len(_groups)))
    return _groups[-1]


def get_group(id: int = 0) -> Group | None:
    """The group with this id, or None."""
    return _groups[id] if 0 <= id < len(_groups) else None


def destroy_process_group(group: Group | None = None) -> None:
    """Leave all groups. The connections stay until the process ends."""
    if group is None:
        _groups.clear()
