"""JAX's branches and loops."""

from __future__ import annotations

from collections.abc import Sequence

from jax.extend.core import ClosedJaxpr

from dualmode.formats.export import basics as ops
from dualmode.formats.export import control
from dualmode.formats.export.primitives.table import dim, primitive, write_jaxpr
from dualmode.formats.export.values import Unwritable, Value
from dualmode.ops.loops import scan_counts


@primitive("cond")
def _cond(
    which: Value, *operands: Value, branches: Sequence[ClosedJaxpr], branches_platforms: object = None
) -> list[Value]:
    if len(branches) != 2 or branches_platforms:
        raise Unwritable("it chooses among several branches")
    if_false, if_true = branches
    return control.branch(which, lambda: write_jaxpr(if_true, operands), lambda: write_jaxpr(if_false, operands))


@primitive("while")
def _while(
    *operands: Value, cond_jaxpr: ClosedJaxpr, body_jaxpr: ClosedJaxpr, cond_nconsts: int, body_nconsts: int
) -> list[Value]:
    end = cond_nconsts + body_nconsts

    def holds(*carried: Value) -> Value:
        return write_jaxpr(cond_jaxpr, [*operands[:cond_nconsts], *carried])[0]

    def turn(*carried: Value) -> list[Value]:
        following = write_jaxpr(body_jaxpr, [*operands[cond_nconsts:end], *carried])
        return [holds(*following), *following]

    return control.loop(holds(*operands[end:]), operands[end:], turn)


@primitive("scan")
def _scan(
    *operands: Value,
    jaxpr: ClosedJaxpr,
    length: object,
    reverse: bool,
    num_consts: int = 0,
    num_carry: int = 0,
    ft_in: object = None,
) -> list[Value]:
    if ft_in is not None:
        num_consts, num_carry = scan_counts({"ft_in": ft_in})
    end = num_consts + num_carry
    scanned = [ops.flip(each, [0] * reverse) for each in operands[end:]]
    results = control.scan(
        dim(length), operands[num_consts:end], scanned, lambda *xs: write_jaxpr(jaxpr, [*operands[:num_consts], *xs])
    )
    return [*results[:num_carry], *(ops.flip(each, [0] * reverse) for each in results[num_carry:])]
