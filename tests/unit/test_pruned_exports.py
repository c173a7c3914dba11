"""Looking at a `to_static` function's Program before any call, and saving it without the inputs that it ignores."""

import numpy as np
import pytest

import dualmode as dm
from dualmode.static import InputSpec

SPECS = {name: InputSpec([None, 2], name=name) for name in ("image", "extent", "scale")}


class Scaled(dm.nn.Layer):
    def forward(self, inputs):
        extent = inputs["extent"] * 2
        result = inputs["image"] / inputs["scale"]
        return result + extent if self.training else {"boxes": result, "total": result.sum()}


def converted():
    layer = Scaled()
    layer.eval()
    return dm.jit.to_static(layer, input_spec=[SPECS], full_graph=True)


def test_a_program_is_there_before_any_call_and_prunes_its_inputs():
    forward = converted().forward
    assert [each.name for each in forward.inputs] == list(SPECS)
    program = forward.main_program.clone()._prune(targets=forward.outputs)
    assert [name for name in SPECS if program.global_block().has_var(name)] == ["image", "scale"]
    feed = {"image": np.full((3, 2), 6, "float32"), "scale": np.full((3, 2), 2, "float32")}
    assert dm.static.Executor().run(program, feed, [forward.outputs[1].name])[0] == 18
    assert forward.main_program.global_block().has_var("extent")


def test_the_program_follows_the_layers_mode():
    layer = converted()
    assert len(layer.forward.outputs) == 2
    layer.train()
    assert len(layer.forward.outputs) == 1


def test_an_input_that_is_only_looked_up_may_be_left_out(tmp_path):
    dm.jit.save(converted(), tmp_path / "m", [{name: SPECS[name] for name in ("image", "scale")}])
    loaded, arguments = dm.jit.load(tmp_path / "m"), {"image": dm.full([5, 2], 6.0), "scale": dm.full([5, 2], 2.0)}
    assert loaded(arguments)["total"].item() == 30
    with pytest.raises(Exception, match="extent"):  # training reads it, and must not get made-up values
        loaded.train()
        loaded(arguments)


def test_an_input_that_a_result_needs_may_not(tmp_path):
    with pytest.raises(KeyError, match="scale"):
        dm.jit.save(converted(), tmp_path / "m", [{"image": SPECS["image"]}])


def test_programs_are_not_those_of_pir():
    assert not dm.framework.use_pir_api()


def test_one_endpoint_for_each_host():
    assert dm.utils.download._get_unique_endpoints(["b:2", "a:2", "a:1"]) == {"a:1", "b:2"}
