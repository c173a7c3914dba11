"""Programs: record a computation, then run it whole."""

from dualmode.core.spec import InputSpec
from dualmode.core.tensor import Tensor as Variable
from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.metric import accuracy
from dualmode.nn.param_attr import WeightNormParamAttr, create_parameter
from dualmode.static import amp, nn
from dualmode.static.building import data, default_main_program, default_startup_program, program_guard
from dualmode.static.compiled import BuildStrategy, CompiledProgram, ExecutionStrategy
from dualmode.static.differentiation import append_backward, gradients
from dualmode.static.executor import Executor
from dualmode.static.inference_io import load_inference_model, normalize_program, save_inference_model
from dualmode.static.persistence import load, load_program_state, save, set_program_state
from dualmode.static.placement import cpu_places, cuda_places, device_guard, name_scope
from dualmode.static.program import Block, Operator, Program
from dualmode.static.scope import Scope, global_scope, scope_guard
from dualmode.static.variables import Print, auc, create_global_var

_export_gathered(globals(), "amp", "nn")
