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
from dualmode import fluid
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


ACCIDENTS = {
    '2.6 P.cast(edges, "float16")': "cuts digits off",
    "1.8 L.reduce_sum(counts, [0, 1], False)": "both axes",
    "3.3 F.affine_grid(theta, [2, 1, 1, 4], True)": "affine_grid of size 1",
    "3.3 F.avg_pool2d(image, 2, 2, 1, True, True)": "wholly in the padding",
}


@pytest.mark.parametrize("case", ACCIDENTS)
def test_a_difference_that_the_file_shows_is_told_once(case, tmp_path):
    with pytest.warns(UserWarning, match=ACCIDENTS[case]) as told:
        assert compare.judge(unpacked(case, tmp_path), case[:3])[0] == compare.LISTED
    assert len(told) == 1


def test_a_sequence_model_keeps_its_lengths_when_converted(tmp_path):
    folder = unpacked('1.8 op("sequence_reverse", "Y", X=steps)', tmp_path)
    paddle.jit.save(paddle.jit.load(folder), str(tmp_path / "converted"))
    executor, rows = paddle.static.Executor(), np.arange(36, dtype="float32").reshape(3, 12)
    with paddle.static.scope_guard(paddle.static.Scope()):
        program, feeds, fetches = paddle.static.load_inference_model(str(tmp_path / "converted"), executor)
        feed = {"steps": fluid.create_lod_tensor(rows, [[1, 2]], fluid.CPUPlace())}
        (result,) = executor.run(program, feed, fetches, return_numpy=False)
    assert (feeds, result.recursive_sequence_lengths()) == (["steps"], [[1, 2]])
    np.testing.assert_array_equal(np.array(result), rows[[0, 2, 1]])


@pytest.mark.filterwarnings("error:.*will not answer exactly")
@pytest.mark.parametrize("case", [case for case in FOLDERS if case not in ACCIDENTS])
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
