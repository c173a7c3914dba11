"""The API of Paddle 1.x, translated onto the one core. It mixes freely with the modern API."""

from dualmode.fluid import (
    average,
    backward,
    clip,
    compiler,
    contrib,
    core,
    data_feeder,
    dygraph,
    executor,
    framework,
    initializer,
    io,
    layers,
    metrics,
    nets,
    optimizer,
    profiler,
    reader,
    regularizer,
)
from dualmode.fluid.core import VarBase
from dualmode.fluid.data_feeder import DataFeeder
from dualmode.fluid.dataset import *
from dualmode.fluid.dygraph import (
    BackwardStrategy,
    Layer,
    LayerList,
    ParameterList,
    Sequential,
    disable_dygraph,
    disable_imperative,
    enable_dygraph,
    enable_imperative,
)
from dualmode.fluid.dygraph.checkpoint import load_dygraph, save_dygraph
from dualmode.fluid.dygraph.nn import *
from dualmode.fluid.framework import *
from dualmode.fluid.inputs import data, embedding, one_hot
from dualmode.fluid.io import load, load_program_state, save, set_program_state
from dualmode.fluid.lod_tensor import *
from dualmode.fluid.lod_tensor import LoDTensor as Tensor
from dualmode.fluid.parallel_executor import ParallelExecutor
from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.foundation.flags import get_flags, set_flags
from dualmode.foundation.places import CPUPlace, CUDAPinnedPlace, CUDAPlace
from dualmode.nn.param_attr import ParamAttr, WeightNormParamAttr
from dualmode.static import (
    BuildStrategy,
    CompiledProgram,
    ExecutionStrategy,
    Executor,
    Scope,
    append_backward,
    global_scope,
    gradients,
    scope_guard,
)
from dualmode.utils import unique_name

_export_gathered(
    globals(),
    "average",
    "backward",
    "clip",
    "compiler",
    "contrib",
    "core",
    "data_feeder",
    "dygraph",
    "executor",
    "framework",
    "initializer",
    "io",
    "layers",
    "metrics",
    "nets",
    "optimizer",
    "profiler",
    "reader",
    "regularizer",
    "unique_name",
)
