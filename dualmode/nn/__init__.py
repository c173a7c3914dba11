"""Layers, and the functions and initializers behind them."""

from dualmode.core.tensor import Parameter as Parameter
from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.nn import functional as functional
from dualmode.nn import init as init
from dualmode.nn import initializer as initializer
from dualmode.nn import quant as quant
from dualmode.nn import utils as utils
from dualmode.nn.clip import *
from dualmode.nn.decode import *
from dualmode.nn.layer import *

_export_gathered(globals(), "functional", "init", "initializer", "quant", "utils")
