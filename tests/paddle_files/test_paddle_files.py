"""Files that real Paddle wrote, against the results that it gave. The `export_*.py` scripts here make them."""

import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import dualmode as paddle
from dualmode import cli, fluid
from dualmode.errors import FileFormatError
from dualmode.formats.locating import locate
from dualmode.formats.paddle import schema

SAVED = Path(__file__).parent / "saved"
MODELS = sorted(file.relative_to(SAVED).with_suffix("").as_posix() for file in SAVED.glob("*/*.npz"))


def assert_matches(run, name):
    recorded = np.load(SAVED / f"{name}.npz")
    for number in sorted({key[0] for key in recorded}):
        results = run(recorded[f"{number}.x"])
        assert len(results) == sum(key[0] == number for key in recorded) - 1
        for at, result in enumerate(map(np.asarray, results)):
            wanted = recorded[f"{number}.{at}"]
            np.testing.assert_allclose(result, wanted, 1e-4, 1e-5, err_msg=f"result {at}", strict=True)


def copied(name, folder):
    for file in SAVED.glob(f"{name}.*"):
        shutil.copy(file, folder)
    return folder / Path(name).name


@pytest.mark.parametrize("name", MODELS)
def test_results_are_paddles(name):
    assert_matches(paddle.jit.load(SAVED / name), name)


@pytest.mark.parametrize(
    ("name", "load"), [("1.8/images", fluid.io.load_inference_model), ("3.3/tuned", paddle.static.load_inference_model)]
)
def test_loading_as_a_program(name, load):
    executor = paddle.static.Executor()
    with paddle.static.scope_guard(paddle.static.Scope()):
        program, feeds, fetches = load(str(SAVED / name), executor)
        assert feeds == ["x"]
        assert_matches(lambda x: executor.run(program, {"x": x}, fetches), name)


@pytest.mark.parametrize("name", ["2.6/tuned", "3.3/tuned"])
def test_fine_tuning_and_saving_again(name, tmp_path):
    model, x = paddle.jit.load(SAVED / name), paddle.randn([4, 2, 4, 4])
    before = {key: tensor.numpy() for key, tensor in model.state_dict().items()}
    assert (len(model.parameters()), len(before)) == (6, 8)
    model.train()
    scores, dropped = model(x)
    assert 0.2 < float((dropped == 0).astype("float32").mean()) < 0.8
    scores.square().sum().backward()
    paddle.optimizer.SGD(0.1, model.parameters()).step()
    moved = [key for key, tensor in model.state_dict().items() if not np.allclose(tensor.numpy(), before[key])]
    assert len(moved) == 7  # batch statistics cancel the convolution's bias
    model.eval()
    paddle.jit.save(model, tmp_path / "tuned")
    np.testing.assert_allclose(paddle.jit.load(tmp_path / "tuned")(x)[0], model(x)[0], 1e-5)


def test_one_batch_norm_can_rest_while_the_model_trains():
    model = paddle.jit.load(SAVED / "2.6/tuned")
    model.train()
    model.norm.eval()
    mean = model.norm._mean.numpy()
    assert (model(paddle.randn([4, 2, 4, 4]))[1] == 0).any()
    np.testing.assert_array_equal(model.norm._mean, mean)


def test_declared_sizes_stay_an_example_after_saving(tmp_path):
    paddle.jit.save(paddle.jit.load(SAVED / "1.8/flow"), tmp_path / "again")
    assert paddle.jit.load(tmp_path / "again")(paddle.ones([1, 2, 3, 5]))[2].shape == [1, 2, 3, 5]


def test_one_error_lists_all_that_is_missing(tmp_path):
    file = copied("2.6/tuned", tmp_path).with_suffix(".pdmodel")
    program = schema.program_message().FromString(file.read_bytes())
    ops = {op.type: op for op in program.blocks[0].ops}
    ops["hard_swish"].type = "novel"
    ops["conv2d"].attrs.add(name="fuse_relu", kind=6, flag=True)
    ops["batch_norm"].attrs.add(name="twist", kind=0, int32=3)
    next(each for each in ops["pool2d"].attrs if each.name == "pooling_type").text = b"lp"
    file.write_bytes(program.SerializeToString())
    listed = "batch_norm with twist=3; conv2d with fuse_relu=True; novel; pool2d with pooling_type='lp'"
    with pytest.raises(NotImplementedError, match=listed):
        paddle.jit.load(file)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_from_a_windows_editor_opens(encoding, tmp_path):
    prefix = copied("3.3/tuned", tmp_path)
    text = json.dumps(json.loads(prefix.with_suffix(".json").read_text()), indent=1)
    prefix.with_suffix(".json").write_text(text, encoding, newline="\r\n")
    assert_matches(paddle.jit.load(prefix), "3.3/tuned")


def test_the_kind_is_told_by_content(tmp_path):
    prefix = copied("3.3/tuned", tmp_path)
    prefix.with_suffix(".json").rename(tmp_path / "graph")
    prefix.with_suffix(".pdiparams").rename(tmp_path / "values")
    assert_matches(paddle.jit.load(tmp_path, model_filename="graph", params_filename="values"), "3.3/tuned")


def test_a_variables_name_cannot_leave_the_folder(tmp_path):
    folder = shutil.copytree(SAVED / "1.8/images", tmp_path / "model")
    (folder / "fc_0.w_0").rename(tmp_path / "0.w_0")
    (folder / "__model__").write_bytes((folder / "__model__").read_bytes().replace(b"fc_0.w_0", b"../0.w_0"))
    with pytest.raises(FileFormatError, match="outside the model's folder"):
        paddle.jit.load(folder)


@pytest.mark.parametrize("damaged", ["2.6/tuned.pdmodel", "2.6/tuned.pdiparams", "3.3/tuned.json"])
def test_a_truncated_file_is_named(damaged, tmp_path):
    prefix, file = copied(damaged.rpartition(".")[0], tmp_path), tmp_path / Path(damaged).name
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(FileFormatError, match=file.name):
        paddle.jit.load(prefix)


def test_convert_and_the_newer_of_two_files(tmp_path):
    prefix = copied("2.6/tuned", tmp_path)
    theirs, ours = prefix.with_suffix(".pdmodel"), prefix.with_suffix(".dualmode")
    assert cli.main(["convert", str(prefix)]) == 0
    for older, newer in ((theirs, ours), (ours, theirs)):
        os.utime(older, (0, 0))
        os.utime(newer)
        for path in (prefix, theirs, tmp_path):
            with pytest.warns(UserWarning, match=f"{newer.name}, the newest.*{older.name}"):
                assert locate(path) == newer
    theirs.unlink()
    assert_matches(paddle.jit.load(theirs), "2.6/tuned")


@pytest.mark.parametrize("version", ["1.8", "2.6", "3.3"])
def test_training_resumes_from_paddles_checkpoint(version):
    with paddle.utils.unique_name.guard():
        model = paddle.nn.Linear(2, 2)
    rate = 0.025 if version == "1.8" else paddle.optimizer.lr.StepDecay(0.1, 1, 0.5)
    optimizer = paddle.optimizer.Adam(rate, parameters=model.parameters())
    model.set_state_dict(paddle.load(SAVED / version / "training.pdparams"))
    optimizer.set_state_dict(paddle.load(SAVED / version / "training.pdopt"))
    model(paddle.to_tensor([[1.0, -2.0]])).square().sum().backward()
    optimizer.step()
    np.testing.assert_allclose(model.weight, np.load(SAVED / version / "training.npy"), 1e-5)


def test_a_checkpoint_needs_no_module_of_numpy_2(tmp_path):
    paddle.save({"weight": paddle.to_tensor([[1.0, 2.0]])}, tmp_path / "model.pdparams")
    data = (tmp_path / "model.pdparams").read_bytes()
    assert b"_core" not in data
    np.testing.assert_array_equal(pickle.loads(data)["weight"], np.float32([[1, 2]]), strict=True)


def test_safetensors_both_ways(tmp_path):
    file, table = tmp_path / "weights.safetensors", np.arange(6, dtype=np.float32).reshape(2, 3)
    paddle.save({"turned": table.T, "count": paddle.to_tensor(3)}, file)
    theirs = safetensors.numpy.load_file(file)
    np.testing.assert_array_equal(theirs["turned"], table.T, strict=True)
    assert (theirs["count"].shape, theirs["count"].dtype) == ((), np.int64)
    safetensors.numpy.save_file({"table": table}, tmp_path / "other.bin")
    np.testing.assert_array_equal(paddle.load(tmp_path / "other.bin")["table"].numpy(), table, strict=True)
    paddle.save({"half": paddle.to_tensor([1.5], "bfloat16")}, file)
    assert (paddle.load(file)["half"].dtype, float(paddle.load(file)["half"])) == (paddle.bfloat16, 1.5)
    with pytest.raises(TypeError, match="'step' is a int"):
        paddle.save({"step": 1}, file)
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(FileFormatError, match="truncated"):
        paddle.load(file)
