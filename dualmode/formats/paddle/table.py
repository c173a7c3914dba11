"""The table of translations, and the check that an op asks for nothing that its translation lacks."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import re
import typing
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any, Literal, TypeVar

from dualmode.core.tensor import Tensor
from dualmode.formats.paddle import values
from dualmode.formats.paddle.program import PIR, Operation, Reference, Release

#: Attributes that label an op or choose among kernels with the same results.
_LABELS = frozenset(
    """
    op_role op_role_var op_namescope op_device op_callstack struct_name stop_gradient persistable origin_id
    place place_type force_cpu name is_test use_cudnn use_mkldnn use_onednn mkldnn_data_type onednn_data_type
    use_quantizer use_addto exhaustive_search workspace_size_MB force_fp32_output is_inplace inplace
    x_data_format y_data_format with_quant_attr out_threshold skip_quant
    quantization_type bit_length activation_bits weight_bits
    Scale_in Scale_out Scale_in_eltwise Scale_weights Scale_x Scale_y scale_x scale_y scale_out
    fuse_alpha fuse_beta fuse_brelu_threshold
    """.split()  # noqa: SIM905
)
#: The range that quantisation-aware training has seen in a slot, such as `Out0_threshold`.
_OBSERVED = re.compile(r"[A-Z]\w*\d_threshold")
#: Attributes of Paddle's optimised programs, which are harmless only while they are unset.
_UNSET_PREFIXES = ("fuse_", "fused_", "head_number")
_PLAIN_CONVERTERS: dict[Any, Callable[[Any], Any]] = {
    Tensor: values.as_tensor,
    Tensor | None: values.as_tensor,
    int: lambda value: int(values.as_fixed(value)),
    float: lambda value: float(values.as_fixed(value)),
}


@dataclasses.dataclass
class Translation:
    function: Callable[..., Any]
    #: The parameter that each slot fills. A slot is a position in 3.x and a name before. Later ones take precedence.
    slots: dict[Any, str]
    outputs: list[str]
    renamed: dict[str, str]
    ignored: frozenset[str]

    @functools.cached_property
    def parameters(self) -> dict[str, Any]:
        hints = typing.get_type_hints(self.function, include_extras=True)
        return {name: hints.get(name, Any) for name in inspect.signature(self.function).parameters}

    def lacks(self, op: Operation, read: set[str]) -> Iterator[str]:
        """What this op uses and the translation does not cover. `read` has the variables that any op reads."""
        for slot, names in op.inputs.items():
            if names and slot not in self.slots:
                yield f"the input {slot}"
        for slot, names in op.outputs.items():
            label = dict(enumerate(self.outputs)).get(slot, slot)
            is_made = "*" in self.outputs or (label != "-" and label in self.outputs)
            if not is_made and not read.isdisjoint(set(names) - set(op.reads())):
                yield f"the output {slot}"
        for name, value in op.attrs.items():
            hint = self.parameters.get(self.renamed.get(name, name))
            if hint is not None:
                is_covered = typing.get_origin(hint) is not Literal or value in typing.get_args(hint)
            else:
                is_unset = name.startswith(_UNSET_PREFIXES) and (not value or (name, value) == ("head_number", 1))
                is_covered = is_unset or name in _LABELS or name in self.ignored or bool(_OBSERVED.fullmatch(name))
            if not is_covered:
                yield f"{name}={value!r:.60}"

    def call(
        self, op: Operation, variables: Mapping[str, object], training: bool, release: Release, read: Container[str]
    ) -> Any:
        def resolve(value: object) -> object:
            if type(value) is list:
                return [resolve(item) for item in value]
            return variables[value.name] if isinstance(value, Reference) else value

        given = {self.renamed.get(name, name): resolve(value) for name, value in op.attrs.items()}
        for slot, name in self.slots.items():
            if name in self.parameters and (found := [variables[each] for each in op.inputs.get(slot, ())]):
                given[name] = found if len(found) > 1 else found[0]
        labels = dict(enumerate(self.outputs))
        used = frozenset(
            labels.get(slot, slot) for slot, names in op.outputs.items() if any(each in read for each in names)
        )
        given.update(training=training, release=release, used=used)
        return self.function(
            **{name: _converted(given[name], hint) for name, hint in self.parameters.items() if name in given}
        )


def _converted(value: Any, hint: Any) -> Any:
    convert = hint.__metadata__[0] if hasattr(hint, "__metadata__") else _PLAIN_CONVERTERS.get(hint)
    return value if convert is None or value is None else convert(value)


TABLE: dict[str, Translation] = {}
_Function = TypeVar("_Function", bound=Callable[..., Any])


def translates(
    names: str, inputs: str = "x:X", outputs: str = "Out", renamed: str = "", ignored: str = ""
) -> Callable[[_Function], _Function]:
    """Enter a function as the translation of some ops. Its parameters receive their inputs and attributes.

    A name serves both formats, unless it is marked `old:` or `pir:`. `inputs` has `parameter:Slot|Slot` for each
    operand, in the order of 3.x; a filled slot overrides the attribute of the same name. `outputs` has the legacy
    slots of the results, in the order of 3.x, with `-` for one that is not made. `renamed` has `attribute:parameter`
    pairs, and `ignored` the attributes that change no result. Any other attribute is refused, and so is a value
    outside a parameter's `Literal`.
    Annotations choose the form of each argument (see `values`), and the parameters `training`, `release` and `used`
    receive the mode, the Paddle that saved the file, and the outputs that the program reads.
    """
    slots: dict[Any, str] = {}
    for position, entry in enumerate(inputs.split()):
        parameter, _, legacy = entry.partition(":")
        slots.update(dict.fromkeys([position, *filter(None, legacy.split("|"))], parameter))
    pairs = dict(pair.split(":") for pair in renamed.split())

    def enter(function: _Function) -> _Function:
        translation = Translation(function, slots, outputs.split(), pairs, frozenset(ignored.split()))
        for entry in names.split():
            only, _, name = entry.rpartition(":")
            for key in {"": [name, PIR + name], "old": [name], "pir": [PIR + name]}[only]:
                assert key not in TABLE, key
                TABLE[key] = translation
        return function

    return enter


def find(op: Operation) -> Translation | None:
    """An in-place op of 3.x is its plain twin, and an overwritten operand."""
    return TABLE.get(op.type) or TABLE.get(op.type.removesuffix("_"))
