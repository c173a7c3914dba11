"""Functions on tensors. Most are methods of Tensor as well, and all are also at the top of the package."""

import sys as _sys

from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.tensor import conversion, covariance, differentiation, indexing, old_members
from dualmode.tensor.arithmetic import *
from dualmode.tensor.array import *
from dualmode.tensor.attribute import *
from dualmode.tensor.complex_numbers import *
from dualmode.tensor.conversion import *
from dualmode.tensor.creation import *
from dualmode.tensor.decompositions import *
from dualmode.tensor.gathering import *
from dualmode.tensor.grids import *
from dualmode.tensor.histograms import *
from dualmode.tensor.keywords import equip as _equip
from dualmode.tensor.logic import *
from dualmode.tensor.manipulation import *
from dualmode.tensor.norms import *
from dualmode.tensor.other_libraries import *
from dualmode.tensor.pointwise import *
from dualmode.tensor.printing import *
from dualmode.tensor.products import *
from dualmode.tensor.quantiles import *
from dualmode.tensor.random import *
from dualmode.tensor.reductions import *
from dualmode.tensor.reordering import *
from dualmode.tensor.repeating import *
from dualmode.tensor.scans import *
from dualmode.tensor.scattering import *
from dualmode.tensor.selection import *
from dualmode.tensor.size import *
from dualmode.tensor.slicing import *
from dualmode.tensor.solvers import *
from dualmode.tensor.sorting import *
from dualmode.tensor.special import *
from dualmode.tensor.splitting import *
from dualmode.tensor.stacking import *
from dualmode.tensor.torch_creation import CallablePackage as _CallablePackage
from dualmode.tensor.unary import *

_equip(globals())
_export_gathered(globals())
_sys.modules[__name__].__class__ = _CallablePackage
