"""Which model a Predictor serves, and how."""

from __future__ import annotations

import enum
import operator
import os
from typing import NamedTuple

from dualmode.foundation import places
from dualmode.io.paths import PathLike

PrecisionType = enum.Enum("PrecisionType", "Float32 Int8 Half Bfloat16", start=0)
PlaceType = enum.Enum("PlaceType", "UNK CPU GPU XPU CUSTOM", start=-1)

#: Switches for Paddle's own engines, passes and logs. None changes a result, and neither engine has a use for them.
_ENGINE_SWITCHES = """
    collect_shape_range_info delete_pass disable_mkldnn disable_mkldnn_fc_passes disable_onednn disable_onednn_fc_passes
    enable_cinn enable_memory_optim enable_mkldnn enable_new_executor enable_new_ir enable_onednn
    enable_ort_optimization enable_profile enable_save_optim_model enable_tensorrt_memory_optim
    enable_tuned_tensorrt_dynamic_shape exp_disable_tensorrt_ops set_mkldnn_cache_capacity set_mkldnn_op
    set_onednn_cache_capacity set_onednn_op set_optim_cache_dir set_optimization_level set_trt_dynamic_shape_info
    switch_ir_debug switch_specify_input_names switch_use_feed_fetch_ops use_optimized_model
"""
_UNSUPPORTED = """
    enable_custom_device enable_ipu enable_low_precision_io enable_mkldnn_bfloat16 enable_mkldnn_int8
    enable_onednn_bfloat16 enable_onednn_int8 enable_xpu set_model_buffer
"""

AUTO, ONNXRUNTIME, XLA = "auto", "onnxruntime", "xla"


class EngineReport(NamedTuple):
    """Which engine answered, "onnxruntime" or "xla", and why."""

    engine: str
    reason: str


class Config:
    """`Config(path)` takes a prefix, a file or a folder.

    Args:
        model: A saved model's prefix, file or folder, or a Config to copy.
        params: The file of a Paddle model's weights. If `model` is a folder, this may be the prefix of one model in it.

    Examples:
        >>> from dualmode import inference
        >>> config = inference.Config("export/net.pdmodel", "export/net.pdiparams")
        >>> config.set_engine("xla")
        >>> config.prog_file(), config.engine()
        ('export/net.pdmodel', 'xla')
    """

    Precision = PrecisionType
    # Defaults of the class, since a Config pickled by an earlier release lacks these.
    _engine, _prefers_onnxruntime = AUTO, False
    _report: EngineReport | None = None

    def __init__(self, model: PathLike | Config | None = None, params: PathLike | None = None) -> None:
        self._model = self._params = ""
        self._optimises = self._pads_batches = self._logs = True
        self._place: places.Place | None = None
        self._threads: int | None = None
        if isinstance(model, Config):
            vars(self).update(vars(model), _report=None)
        elif model is not None:
            self.set_model(model, params)

    def set_model(self, model: PathLike, params: PathLike | None = None) -> None:
        self._model, self._params = os.fspath(model), os.fspath(params or "")
        if self._params and os.path.isdir(self._model) and not os.path.isfile(self._params):
            self._model, self._params = os.path.join(self._model, self._params), ""

    def set_prog_file(self, path: PathLike) -> None:
        self._model = os.fspath(path)

    def set_params_file(self, path: PathLike) -> None:
        self._params = os.fspath(path)

    def model_dir(self) -> str:
        return self._model if os.path.isdir(self._model) else ""

    def prog_file(self) -> str:
        return "" if os.path.isdir(self._model) else self._model

    def params_file(self) -> str:
        return self._params

    def set_engine(self, engine: str) -> None:
        """Pin "onnxruntime" or "xla". With "auto", ONNX Runtime serves unless it cannot, or XLA measures faster."""
        if engine not in (AUTO, ONNXRUNTIME, XLA):
            raise ValueError(f"The engine must be {AUTO!r}, {ONNXRUNTIME!r} or {XLA!r}, not {engine!r}.")
        self._engine, self._prefers_onnxruntime = engine, engine == ONNXRUNTIME

    def engine(self) -> str:
        """What `set_engine` chose."""
        return self._engine

    def engine_report(self) -> EngineReport | None:
        """The engine of the latest answer from any Predictor made of this Config, and why. None before the first."""
        return self._report

    def enable_onnxruntime(self, *args: object, **kwargs: object) -> None:
        """Serve on ONNX Runtime without measuring XLA. As in Paddle, a model that it cannot hold still runs."""
        self._engine, self._prefers_onnxruntime = AUTO if self._engine == XLA else self._engine, True

    def disable_onnxruntime(self, *args: object, **kwargs: object) -> None:
        """Serve on XLA."""
        self.set_engine(XLA)

    def onnxruntime_enabled(self) -> bool:
        """Whether ONNX Runtime was asked for. `engine_report` tells what ran."""
        return self._prefers_onnxruntime

    def switch_ir_optim(self, x: bool = True) -> None:
        """Whether to fold constants and BatchNorm, lay weights out once, and let ONNX Runtime rewrite the graph."""
        self._optimises = bool(x)

    def ir_optim(self) -> bool:
        return self._optimises

    def switch_batch_padding(self, x: bool = True) -> None:
        """Whether XLA may pad a batch to one of a few sizes, where the model's rows are provably independent."""
        self._pads_batches = bool(x)

    def enable_use_gpu(
        self, memory_pool_init_size_mb: int = 100, device_id: int = 0, precision_mode: PrecisionType | None = None
    ) -> None:
        """Serve on this GPU, which must be present."""
        _require_full_precision(precision_mode)
        places.require_available(places.CUDAPlace(device_id))
        self._place = places.CUDAPlace(device_id)

    def disable_gpu(self) -> None:
        """Serve on the CPU."""
        self._place = places.CPUPlace()

    def use_gpu(self) -> bool:
        return (self._chosen_place() or places.default_place()).is_gpu_place()

    def _chosen_place(self) -> places.Place | None:
        """Asking for ONNX Runtime is asking for the CPU, unless a GPU was asked for too."""
        return places.CPUPlace() if self._place is None and self._prefers_onnxruntime else self._place

    def gpu_device_id(self) -> int:
        return (self._place or places.default_place()).gpu_device_id() if self.use_gpu() else 0

    def enable_tensorrt_engine(
        self, *sizes: object, precision_mode: PrecisionType | None = None, **options: object
    ) -> None:
        """XLA runs the model in TensorRT's place, so only full precision is accepted."""
        _require_full_precision(sizes[3] if len(sizes) > 3 else precision_mode)

    def set_cpu_math_library_num_threads(self, cpu_math_library_num_threads: int) -> None:
        """The threads of ONNX Runtime. Unless this is set, and on XLA, all the cores that the process may run on."""
        self._threads = max(1, operator.index(cpu_math_library_num_threads))

    def cpu_math_library_num_threads(self) -> int:
        """What was set, or else 1, as in Paddle."""
        return self._threads or 1

    def disable_glog_info(self) -> None:
        self._logs = False

    def glog_info_disabled(self) -> bool:
        return not self._logs

    def summary(self) -> str:
        """The settings and the latest engine report, as text."""
        return "\n".join(f"{name[1:]}: {value}" for name, value in {"_engine": self._engine, **vars(self)}.items())


def _require_full_precision(precision: object) -> None:
    if precision not in (None, Config.Precision.Float32):
        raise NotImplementedError(f"Serving in {precision} is not supported. Cast the model before saving it.")


def _add_switch(name: str, is_supported: bool) -> None:
    def switch(self: Config, *args: object, **kwargs: object) -> None:
        if not is_supported:
            raise NotImplementedError(f"Config.{name} is not supported.")

    switch.__name__, switch.__doc__ = name, "Changes nothing." if is_supported else "Not supported."
    setattr(Config, name, switch)


for _name in _ENGINE_SWITCHES.split():
    _add_switch(_name, is_supported=True)
for _name in _UNSUPPORTED.split():
    _add_switch(_name, is_supported=False)
for _name in ("mkldnn_enabled", "onednn_enabled", "tensorrt_engine_enabled", "use_xpu"):
    setattr(Config, _name, lambda self: False)
