"""The members of Tensor that lead to its Program or its storage, as in `x.get_tensor().set(array, place)`."""

from dualmode.core.sparse import is_sparse
from dualmode.core.tensor import Tensor
from dualmode.framework.core import VarKind
from dualmode.static.building import default_main_program
from dualmode.static.lod import lod_level
from dualmode.static.program import Block, Program
from dualmode.static.recorder import _recorders
from dualmode.static.scope import DenseTensor
from dualmode.tensor.binding import bind


def _block(x: Tensor) -> Block:
    """The block of the Program that has this variable. For an eager tensor, that of the default Program."""
    default = default_main_program()
    holders = [each for each in (default._recorder, *_recorders) if each.variables.get(x.name) is x]
    # A parameter is in a startup Program too, and in clones, which all come second.
    holders.sort(key=lambda each: (each.startup is None, bool(each.originals)))
    return (Program._holding(holders[0]) if holders else default).global_block()


bind("block", property(_block))
bind("get_tensor", lambda x: DenseTensor(x))
bind("type", property(lambda x: VarKind.SELECTED_ROWS if is_sparse(x) else VarKind.DENSE_TENSOR))
bind("lod_level", property(lod_level))
