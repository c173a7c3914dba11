"""Training in mixed precision, with float16 or bfloat16."""

from dualmode.amp.casting import *
from dualmode.amp.decoration import decorate
from dualmode.amp.grad_scaler import AmpScaler, GradScaler
from dualmode.foundation.exports import export_gathered as _export_gathered

autocast = amp_guard = auto_cast  # noqa: F405
amp_decorate = decorate
get_autocast_cpu_dtype = get_autocast_gpu_dtype = get_autocast_dtype  # noqa: F405

_export_gathered(globals())
