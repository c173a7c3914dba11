"""The optimizers of Paddle 1.x."""

from dualmode.fluid.optimizer.averaging import *
from dualmode.fluid.optimizer.base import Optimizer
from dualmode.fluid.optimizer.rules import *
from dualmode.fluid.optimizer.wrappers import *
from dualmode.foundation.exports import export_gathered as _export_gathered

_export_gathered(globals())
