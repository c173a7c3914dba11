"""Program, Block and Operator: what users see of a recorded computation."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from dualmode.core.context import using
from dualmode.core.dispatch import apply
from dualmode.core.random import seed
from dualmode.core.tensor import Parameter, Tensor, wrap
from dualmode.foundation import names
from dualmode.foundation.dtypes import DTypeLike, numpy_dtype
from dualmode.foundation.nests import listed
from dualmode.foundation.sites import warn_at_user_line
from dualmode.ir.graph import Aval, Graph, Node, Var
from dualmode.ir.printer import node_lines
from dualmode.ops import initial_values
from dualmode.static import cloning, editing
from dualmode.static.recorder import Recorder, StateVar
from dualmode.static.scope import Scope, fitted_array, global_scope


class Operator:
    """One op of a Program."""

    def __init__(self, node: Node, recorder: Recorder) -> None:
        self._node, self._recorder = node, recorder

    @property
    def type(self) -> str:
        return f"{self.attr('op')}_grad" if self._node.op.is_gradient else self._node.op.name

    def name(self) -> str:
        return self.type

    @property
    def input_arg_names(self) -> list[str]:
        return [var.name for var in self._node.reads]

    @property
    def output_arg_names(self) -> list[str]:
        return [var.name for var in self._node.outputs]

    def all_attrs(self) -> dict[str, Any]:
        return dict(self._node.attrs) | editing.notes.get(self._node, {})

    @property
    def attr_names(self) -> list[str]:
        return list(self.all_attrs())

    def has_attr(self, name: str) -> bool:
        return name in self.all_attrs()

    def attr(self, name: str) -> Any:
        return self.all_attrs()[name]

    def _set_attr(self, name: str, value: object) -> None:
        """Change an attribute, for the op's gradient too. One that the op does not read is only kept."""
        editing.set_attribute(self._recorder, self._node, name, value)

    def __repr__(self) -> str:
        return "\n".join(node_lines([self._node]))


class Block:
    """The ops and variables of a Program, or the ops of one branch or loop body in it."""

    def __init__(self, program: Program, idx: int, graph: Graph | None = None) -> None:
        self.program, self.idx, self._graph = program, idx, graph

    @property
    def ops(self) -> list[Operator]:
        return [Operator(node, self.program._recorder) for node in (self._graph or self.program._recorder).nodes]

    @property
    def vars(self) -> dict[str, Tensor]:
        return {} if self._graph else dict(self.program._recorder.variables)

    def has_var(self, name: str) -> bool:
        return not self._graph and name in self.program._recorder.variables

    def var(self, name: str) -> Tensor:
        return self.program._recorder.lookup(name)

    def create_var(
        self,
        name: str | None = None,
        shape: Sequence[int | None] = (0,),
        dtype: DTypeLike | None = None,
        persistable: bool = False,
        **hints: object,
    ) -> Tensor:
        """A variable for `assign` or `py_func` to write to. Until then it holds zeros, and its open sizes are 0.

        A persistable one stands for the value of that name in the scope.
        """
        recorder, name = self.program._recorder, name or names.generate("_generated_var")
        if name in recorder.variables:
            return recorder.variables[name]
        aval = Aval(tuple(max(int(size or 0), 0) for size in shape), numpy_dtype(dtype))
        variable = wrap(None)
        variable._name = name
        if persistable:
            return recorder.declare(variable, aval)
        with using(mode=recorder):
            variable = apply(initial_values.init_constant, shape=aval.shape, dtype=aval.dtype.name, value=0.0)
        variable._name, recorder.variables[name] = name, variable
        return variable

    def all_parameters(self) -> list[Parameter]:
        return [variable for variable in self.vars.values() if isinstance(variable, Parameter)]

    def _remove_var(self, name: str) -> None:
        """Forget a name. Ops that read the variable go on doing so."""
        self.program._recorder.variables.pop(name, None)

    def _remove_op(self, index: int) -> None:
        """Drop an op. Whatever needs its results must then be fed them."""
        if self._graph:
            raise NotImplementedError("Ops cannot be removed from a branch or a loop body.")
        del self.program._recorder.nodes[index]
        self.program._recorder.edits += 1


class Program:
    """A computation that is recorded first, and run later by an Executor.

    Examples:
        >>> import dualmode as paddle
        >>> from dualmode import fluid
        >>> paddle.enable_static()
        >>> with fluid.program_guard(main := fluid.Program()):
        ...     square = fluid.data("x", [None], "int64") ** 2
        >>> [fluid.Executor().run(main, {"x": x}, [square])[0].tolist() for x in ([3], [1, 2])]
        [[9], [1, 4]]
        >>> paddle.disable_static()
    """

    _alive: ClassVar[weakref.WeakSet[Program]] = weakref.WeakSet()

    def __init__(self) -> None:
        self._recorder = Recorder()
        Program._alive.add(self)

    @classmethod
    def _holding(cls, recorder: Recorder) -> Program:
        return next((each for each in cls._alive if each._recorder is recorder), None) or cls._of(recorder)

    @classmethod
    def _of(cls, recorder: Recorder) -> Program:
        program = cls()
        program._recorder = recorder
        return program

    @property
    def random_seed(self) -> int:
        """Setting it restarts the random stream, as does each run of a startup Program that has one. 0 is no seed."""
        return self._recorder.random_seed

    @random_seed.setter
    def random_seed(self, value: int) -> None:
        self._recorder.random_seed = operator.index(value)
        if value:
            seed(value)

    def global_seed(self, seed: int = 0) -> None:
        """Set `random_seed`."""
        self.random_seed = seed

    def global_block(self) -> Block:
        return Block(self, 0)

    current_block = global_block

    @property
    def blocks(self) -> list[Block]:
        inner = [
            block
            for node in Graph((), self._recorder.nodes, ()).walk()
            if not node.op.is_gradient
            for block in node.blocks
        ]
        return [self.global_block(), *(Block(self, idx, graph) for idx, graph in enumerate(inner, 1))]

    def block(self, index: int) -> Block:
        return self.blocks[index]

    @property
    def num_blocks(self) -> int:
        return len(self.blocks)

    def all_parameters(self) -> list[Parameter]:
        return self.global_block().all_parameters()

    def list_vars(self) -> Iterator[Tensor]:
        return iter(self.global_block().vars.values())

    def _state_variables(self) -> dict[str, Tensor]:
        return {name: each for name, each in self._recorder.variables.items() if isinstance(each._value, StateVar)}

    def state_dict(self, mode: str = "all", scope: Scope | None = None) -> dict[str, Tensor]:
        """The values of the parameters ("param"), of the other state ("opt"), or of "all", by name."""
        if mode not in ("param", "opt", "all"):
            raise ValueError(f"mode must be 'param', 'opt' or 'all', not {mode!r}.")
        return {
            name: wrap((scope or global_scope())._require(name)._value)
            for name, variable in self._state_variables().items()
            if mode == "all" or isinstance(variable, Parameter) == (mode == "param")
        }

    def set_state_dict(self, state_dict: Mapping[str, object], scope: Scope | None = None) -> None:
        """Give variables these values. Nothing changes unless all of them fit."""
        variables = self._state_variables()
        arrays = {name: fitted_array(variables[name], value) for name, value in state_dict.items() if name in variables}
        if unused := [name for name in state_dict if name not in variables and not name.endswith("@@")]:
            warn_at_user_line(f"The Program has no variables named {unused}, so those values are not used.")
        for name, array in arrays.items():
            (scope or global_scope()).var(name).get_tensor().set(array)

    def clone(self, for_test: bool = False) -> Program:
        """A copy that shares parameters. A test copy has no gradients or updates, and its layers are in eval mode."""
        recorder = self._recorder
        return self._of(
            cloning.copy_recorder(recorder, cloning.for_testing) if for_test else cloning.copy_recorder(recorder)
        )

    def _prune(self, targets: Tensor | str | Sequence[Tensor | str]) -> Program:
        """A copy with only the ops and inputs that the variables `targets` need."""
        return self._of(cloning.pruned(self._recorder, listed(targets)))

    def __deepcopy__(self, memo: dict[int, object]) -> Program:
        return self.clone()

    def to_string(self, throw_on_error: bool = False, with_details: bool = False) -> str:
        recorder = self._recorder
        declarations: list[tuple[str, Var]] = [
            ("input", var) for var in (*recorder.feeds.values(), *recorder.live_inputs)
        ]
        captures = recorder.captures.values()
        declarations += [
            ("parameter" if isinstance(each.handle, Parameter) else "state", each.var) for each in captures
        ]
        updates = [f"  {each.var.name} <- {each.local._value.name}" for each in captures if each.is_written]
        lines = [f"  {kind} {var}" for kind, var in declarations]
        return "\n".join(["program {", *lines, *node_lines(recorder.nodes, "  "), *updates, "}"])

    def __repr__(self) -> str:
        return self.to_string()
