"""The eager mode of Paddle 1.x."""

from dualmode.fluid.dygraph import base, nn, parallel
from dualmode.fluid.dygraph.base import *
from dualmode.fluid.dygraph.checkpoint import *
from dualmode.fluid.dygraph.learning_rate_scheduler import *
from dualmode.fluid.dygraph.nn import *
from dualmode.fluid.dygraph.parallel import *
from dualmode.fluid.dygraph.traced_layer import TracedLayer
from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.jit import ProgramTranslator
from dualmode.jit import to_static as declarative
from dualmode.jit import to_static as dygraph_to_static_func
from dualmode.nn import Layer, LayerList, ParameterList, Sequential

_export_gathered(globals(), "base", "nn", "parallel")
