"""Notebooks, archives and corpora, as others make them."""

import io
import json
import tarfile
from pathlib import Path

import pytest

from dualmode.cli.parser import main
from dualmode.dataset import imikolov
from dualmode.utils.download import get_path_from_url


def write_notebook(path, *texts):
    cells = [{"cell_type": "code", "source": text.splitlines(keepends=True)} for text in texts]
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps({"cells": [{"cell_type": "markdown", "source": "paddle.prose"}, *cells]}))


@pytest.mark.parametrize("given", ["work/a.ipynb", "work"])
def test_check_reads_notebooks(given, capsys):
    write_notebook(
        "work/a.ipynb",
        "!pip install x \\\n  --quiet\n%matplotlib inline\nimport paddle as pd",
        "%%time\nif True:\n    files = !ls\n    pd.absent_one(7\n    % 2)\npd.ones?",
        "%%bash\necho it's",
        "%timeit -n 3 pd.absent_two()",
    )
    assert main(["check", given]) == 1
    assert capsys.readouterr().out.splitlines()[:2] == [
        f"{Path('work/a.ipynb')}:cell 3:4: dualmode lacks paddle.absent_one",
        f"{Path('work/a.ipynb')}:cell 5:1: dualmode lacks paddle.absent_two",
    ]


@pytest.mark.parametrize("given", ["settings.json", "settings.yaml", "empty", "broken.ipynb", "other.ipynb"])
def test_check_fails_on_what_it_did_not_read(given, capsys):
    Path("good.py").write_text("import paddle")
    Path("settings.json").write_text('{"a": 1}')
    Path("other.ipynb").write_text('{"a": 1}')
    Path("settings.yaml").write_text("rate: 1")
    Path("empty").mkdir()
    write_notebook("broken.ipynb", "print 'a'", "import paddle")
    assert main(["check", "good.py", given]) == 2
    assert capsys.readouterr().err.startswith(given)


def write_tar(path, members):
    """Bytes make a file, and text a symbolic link."""
    with tarfile.open(path, "w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(data, str):
                member.type, member.linkname = tarfile.SYMTYPE, data
                archive.addfile(member)
            else:
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))


def test_a_tar_unpacks_with_its_links_unless_they_lead_outside(monkeypatch):
    monkeypatch.delattr(tarfile.TarFile, "extractall")  # it has no filter in Python 3.11.2
    write_tar("good.tar", {"top/latest": "v1", "top/v1/weights": b"w"})
    assert Path(get_path_from_url("http://localhost/good.tar", "."), "latest/weights").read_bytes() == b"w"
    write_tar("bad.tar", {"other/up": "../../..", "other/a": b"a"})
    with pytest.raises(ValueError, match="outside"):
        get_path_from_url("http://localhost/bad.tar", ".")
    assert not Path("other").exists()


def test_imikolov_has_paddles_ids(monkeypatch):
    texts = {"train": b"a a a a <unk> <unk> <unk> rare\n", "valid": b"a\n"}
    write_tar("ptb.tar", {f"./simple-examples/data/ptb.{split}.txt": text for split, text in texts.items()})
    monkeypatch.setattr(imikolov, "download", lambda *arguments: "ptb.tar")
    ids = imikolov.build_dict(1)
    assert ids == {b"a": 0, b"<unk>": 1, "<e>": 2, "<s>": 3, "<unk>": 4}
    assert ids["a"] == 0  # as a program for release 0.1.0 asks
    assert list(imikolov.train(ids, 10)()) == [(3, 0, 0, 0, 0, 1, 1, 1, 4, 2)]
    assert list(imikolov.test({"a": 0, "<s>": 1, "<e>": 2, "<unk>": 3}, 3)()) == [(1, 0, 2)]
