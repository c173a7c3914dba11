"""Tools that act on a layer's parameters and their gradients."""

from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.nn.utils.parameters import *
from dualmode.nn.utils.reparametrization import *

_export_gathered(globals())
