"""The file layouts of Paddle 1.x."""

import contextlib
import os
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dualmode as paddle
from dualmode import fluid
from dualmode.errors import FileFormatError
from dualmode.fluid import layers as L
from dualmode.formats import file_sets, tensor_records
from dualmode.formats.tensor_records import TensorRecord

#: float32 [1, -2], as Paddle 1.8.5 wrote it.
RECORD = bytes.fromhex("0000000000000000000000000000000004000000080510020000803f000000c0")
X = np.ones((2, 3), "float32")


def test_a_record_has_paddles_bytes():
    assert tensor_records.encode(TensorRecord(np.array([1, -2], "float32"))) == RECORD


@pytest.mark.parametrize("dtype", ["bool", "int64", "float16", "complex64"])
@pytest.mark.parametrize("shape", [(), (0, 2), (130, 3)])
def test_a_record_round_trips(dtype, shape):
    record = TensorRecord(np.arange(np.prod(shape)).reshape(shape).astype(dtype).T, [[0, 1, 3]])
    for array, lod in tensor_records.decode(tensor_records.encode(record) * 2, "it", 2):
        np.testing.assert_array_equal(array, record.array, strict=True)
        assert lod == record.lod


@pytest.mark.parametrize(
    "data",
    [
        RECORD[:-1],
        RECORD[:4] + struct.pack("<Q", 2**62) + RECORD[12:],
        RECORD[:16] + struct.pack("<i", -1) + RECORD[20:],
        RECORD[:16] + struct.pack("<i", 9) + b"\x08\x05\x10\xff\xff\xff\xff\xff\x7f" + RECORD[24:],
    ],
)
def test_a_header_cannot_claim_more_than_the_file_holds(data):
    with pytest.raises(FileFormatError, match="remain"):
        tensor_records.decode(data, "it")


@given(st.integers(0, len(RECORD) - 1), st.integers(0, 255))
def test_any_damaged_byte_gives_arrays_that_fit_or_a_format_error(at, byte):
    with contextlib.suppress(FileFormatError):
        records = tensor_records.decode(RECORD[:at] + bytes([byte]) + RECORD[at + 1 :], "it")
        assert sum(each.array.nbytes for each in records) <= 8


@pytest.fixture
def trained():
    """An executor, an output, and a function that takes a step."""
    paddle.enable_static()
    out = L.fc(fluid.data("x", [None, 3]), 2)
    fluid.optimizer.Momentum(0.1, 0.9).minimize(L.mean(out))
    executor = fluid.Executor()
    executor.run(fluid.default_startup_program())
    return executor, out, lambda: executor.run(feed={"x": X}, fetch_list=[out])[0]


def test_a_save_that_fails_before_the_swap_changes_nothing():
    file_sets.write(Path("set"), [("a", b"old")])
    with pytest.raises(ValueError, match="inside"):
        file_sets.write(Path("set"), [("a", b"new"), ("../b", b"new")])
    assert os.listdir("set") == ["a"] and Path("set/a").read_bytes() == b"old"


def test_a_swap_that_is_cut_short_is_refused_until_it_can_be_finished(trained, monkeypatch):
    executor, _, step = trained
    fluid.io.save_persistables(executor, "state")
    step()
    replace = os.replace

    def failing(source, target):
        if Path(target).name == "fc_0.b_0":
            raise OSError("the disk is gone")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", failing)
        with pytest.raises(OSError, match="gone"):
            fluid.io.save_persistables(executor, "state")
        with pytest.raises(FileFormatError, match="mix of old and new"):
            fluid.io.load_persistables(executor, "state")
    want = step()
    fluid.load(fluid.default_main_program(), "state")
    np.testing.assert_array_equal(step(), want)


def test_parameters_and_optimizer_state_of_two_saves_are_refused(trained):
    main = fluid.default_main_program()
    for name in ("old", "new"):
        trained[2]()
        paddle.static.save(main, name)
    shutil.copy("old.pdopt", "new.pdopt")
    with pytest.raises(FileFormatError, match="different saves"):
        paddle.static.load(main, "new")


@pytest.mark.parametrize("combined", [None, "weights"])
def test_an_inference_folder_opens_everywhere_and_refuses_other_weights(trained, combined):
    executor, out, step = trained
    fluid.io.save_inference_model("model", ["x"], [out], executor, params_filename=combined)
    want = step()
    with fluid.dygraph.guard():
        np.testing.assert_allclose(paddle.jit.load("model")(paddle.to_tensor(X)).numpy(), want, rtol=1e-6)
    fluid.io.save_params(executor, "model", filename=combined)
    with pytest.raises(FileFormatError, match="mixes two saves"):
        fluid.io.load_inference_model("model", executor)


def test_program_only_takes_weights_that_are_saved_apart(trained):
    executor, out, step = trained
    fluid.io.save_inference_model("model", ["x"], [out], executor, program_only=True)
    step()
    fluid.io.save_params(executor, "model")
    program, _, fetches = fluid.io.load_inference_model("model", executor)
    np.testing.assert_allclose(executor.run(program, {"x": X}, fetches)[0], step(), rtol=1e-6)


def test_a_trace_is_saved_as_a_folder():
    _, traced = fluid.dygraph.TracedLayer.trace(fluid.Linear(3, 2), [paddle.to_tensor(X)])
    traced.save_inference_model(dirname="model")
    assert sorted(os.listdir("model")) == ["__model__", "linear_0.b_0", "linear_0.w_0"]
