"""One-op models on which releases of Paddle part from each other or from the textbook.

`python -m scripts.one_op FOLDER -k REGEX --keep tests/paddle_files/one_op.zip` stores them.
"""

import json
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import dualmode as paddle
from dualmode.formats.paddle import schema
from scripts.one_op import compare

HERE = Path(__file__).parent
with zipfile.ZipFile(HERE / "one_op.zip") as archive:
    FOLDERS = {
        f"{name[:3]} {archive.read(name).decode()}": name.removesuffix("case.txt")
        for name in archive.namelist()
        if name.endswith("case.txt")
    }


def unpacked(case, root):
    with zipfile.ZipFile(HERE / "one_op.zip") as archive:
        archive.extractall(root, [name for name in archive.namelist() if name.startswith(FOLDERS[case])])
    return root / FOLDERS[case]


@pytest.mark.parametrize("case", FOLDERS)
def test_the_answer_is_that_of_the_paddle_that_saved_it(case, tmp_path):
    assert compare.judge(unpacked(case, tmp_path), case[:3]) == (compare.AGREES, "")


def test_the_sweep_notices_a_file_read_as_another_releases(tmp_path):
    file = unpacked("3.0 P.round(edges)", tmp_path) / "model.json"
    document = json.loads(file.read_text())
    document["base_code"]["version"] = 4
    file.write_text(json.dumps(document))
    assert compare.judge(file.parent, "3.0")[0] == compare.DIFFERS


@pytest.mark.parametrize(("number", "quotient"), [(2_004_002, -3), (2_005_000, -4), (0, -4)])
def test_floor_divide_rounds_down_from_2_5_on(number, quotient, tmp_path):
    file = unpacked("2.6 P.floor_divide(whole_left, whole_right)", tmp_path) / "model.pdmodel"
    program = schema.program_message().FromString(file.read_bytes())
    program.version.number = number
    file.write_bytes(program.SerializeToString())
    assert paddle.jit.load(file)(np.full(10, -7), np.full(10, 2)).tolist() == [quotient] * 10


def test_notes_tell_frozen_parameters_and_buffers_apart(tmp_path):
    for file in HERE.glob("saved/2.6/tuned.*"):
        shutil.copy(file, tmp_path)
    file = tmp_path / "tuned.pdiparams.info"
    notes = pickle.loads(file.read_bytes())
    frozen, buffer, *_ = (name for name, note in notes.items() if note["trainable"])
    notes[frozen]["trainable"] = False
    del notes[buffer]["trainable"]
    file.write_bytes(pickle.dumps(notes))
    model = paddle.jit.load(tmp_path / "tuned")
    assert [each.name for each in model.parameters() if not each.trainable] == [frozen]
    assert buffer in [each.name for each in model.buffers()]
