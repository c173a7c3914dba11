"""dualmode: PaddlePaddle's programming model, eager and static, on JAX and XLA."""

import typing as _typing
from math import e, inf, nan, pi

from dualmode.foundation import collector as _collector

# Nearly every program needs these, and JAX comes with them. Collections would be a fifth of their time.
with _collector.making_lasting_objects():
    import dualmode.eager.mode
    from dualmode import errors, nn, tensor, version

from dualmode.compat import deferred as _deferred
from dualmode.compat import lookup as _lookup
from dualmode.core.eager_switch import disable_static, in_dynamic_mode
from dualmode.core.grad_mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from dualmode.core.random import seed
from dualmode.core.tensor import Tensor
from dualmode.foundation.dtypes import BY_NAME as _DTYPES
from dualmode.foundation.dtypes import DType as dtype
from dualmode.foundation.dtypes import get_default_dtype, set_default_dtype
from dualmode.foundation.exports import export_gathered as _export_gathered
from dualmode.foundation.flags import get_flags, set_flags
from dualmode.foundation.limits import finfo, iinfo
from dualmode.foundation.places import CPUPlace, CUDAPinnedPlace, CUDAPlace, CustomPlace, XPUPlace
from dualmode.nn.param_attr import LazyGuard, ParamAttr, create_parameter
from dualmode.tensor import *

if _typing.TYPE_CHECKING:  # at run time each is imported on first use: see compat/deferred.py
    from dualmode import (
        amp,
        audio,
        autograd,
        compat,
        dataset,
        device,
        distributed,
        distribution,
        fft,
        fluid,
        framework,
        geometric,
        hapi,
        incubate,
        inference,
        interop,
        io,
        jit,
        linalg,
        metric,
        onnx,
        optimizer,
        profiler,
        random,
        reader,
        regularizer,
        signal,
        special,
        static,
        testing,
        text,
        utils,
        vision,
    )
    from dualmode.autograd import grad
    from dualmode.compat.checkpoints import load, save
    from dualmode.device import (
        get_cudnn_version,
        get_device,
        is_compiled_with_cinn,
        is_compiled_with_cuda,
        is_compiled_with_custom_device,
        is_compiled_with_distribute,
        is_compiled_with_ipu,
        is_compiled_with_rocm,
        is_compiled_with_xpu,
        set_device,
    )
    from dualmode.distributed import DataParallel
    from dualmode.framework import disable_signal_handler
    from dualmode.hapi import Model, flops, summary
    from dualmode.reader import batch
    from dualmode.static.building import enable_static

__version__ = version.full_version

bool = _DTYPES["bool"]
uint8, int8, int16, int32, int64 = (_DTYPES[name] for name in ("uint8", "int8", "int16", "int32", "int64"))
float16, bfloat16, float32, float64 = (_DTYPES[name] for name in ("float16", "bfloat16", "float32", "float64"))
complex64, complex128 = _DTYPES["complex64"], _DTYPES["complex128"]
half, float, double, cfloat, cdouble = float16, float32, float64, complex64, complex128
newaxis = None
manual_seed = seed

_export_gathered(globals(), *_deferred.names_of(""))
_deferred.bind_stand_ins()
_lookup.equip_modules()
