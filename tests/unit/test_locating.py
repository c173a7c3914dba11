"""Choosing among the files that one path may mean."""

import os
import warnings
from pathlib import Path

import pytest

from dualmode.formats.locating import locate


def test_a_model_that_is_replaced_meanwhile_is_no_rival_of_itself(tmp_path, monkeypatch):
    file, real_stat = tmp_path / "m.dualmode", Path.stat
    file.touch()

    def stat_and_save_again(path, **options):
        found = real_stat(path, **options)
        if path == file:
            os.utime(file, ns=(found.st_atime_ns, found.st_mtime_ns + 10**9))
        return found

    monkeypatch.setattr(Path, "stat", stat_and_save_again)
    with warnings.catch_warnings(action="error"):
        assert locate(tmp_path / "m") == file


def test_the_warning_names_the_file_that_is_opened_and_the_older_one(tmp_path):
    for seconds, name in enumerate(("m.dualmode", "m.pdmodel"), 1):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (seconds, seconds))
    with pytest.warns(UserWarning, match=r"Opening \S+m\.pdmodel, the newest .* and not \S+m\.dualmode\. Remove"):
        assert locate(tmp_path / "m") == tmp_path / "m.pdmodel"
