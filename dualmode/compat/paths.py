"""Where Paddle's deep import paths lead. Paths are relative to the package, and a real module always comes first."""


def _each(package: str, modules: str, *sources: str) -> dict[str, tuple[str, ...]]:
    return {f"{package}.{module}": sources for module in modules.split()}


#: A module offers the public names of these modules too. Paddle defines in many files what one package exports.
MIRRORS: dict[str, tuple[str, ...]] = {
    **_each("tensor", "array attribute creation logic manipulation math ops random search stat", "tensor"),
    "tensor.linalg": ("linalg", "tensor"),
    **_each("nn", "clip decode loss", "nn"),
    **_each("nn.layer", "activation common container conv distance loss norm pooling rnn transformer vision", "nn"),
    **_each(
        "nn.functional", "activation common conv distance extension input loss norm pooling vision", "nn.functional"
    ),
    **_each("nn.initializer", "assign constant initializer kaiming normal orthogonal uniform xavier", "nn.initializer"),
    **_each("optimizer", "adadelta adagrad adam adamax adamw lamb momentum optimizer rmsprop sgd", "optimizer"),
    **_each("static", "input io", "static"),
    **_each("jit", "api", "jit"),
    **_each("metric", "metrics", "metric"),
    **_each(
        "distribution",
        "bernoulli beta binomial categorical cauchy chi2 continuous_bernoulli dirichlet distribution exponential gamma "
        "geometric gumbel independent kl laplace lkj_cholesky lognormal multinomial multivariate_normal normal poisson "
        "student_t transform transformed_distribution uniform",
        "distribution",
    ),
    **_each("vision.models", "mobilenetv1 mobilenetv2", "vision.models.mobilenet"),
    "fluid.imperative": ("fluid.dygraph",),
    **{f"fluid.imperative.{module}": (f"fluid.dygraph.{module}",) for module in ("base", "nn", "parallel")},
    **_each("fluid", "dygraph.container dygraph.layers imperative.layers", "fluid.dygraph"),
    **_each("fluid.layers", "control_flow nn ops tensor loss", "fluid.layers", "fluid.framework"),
    "fluid.unique_name": ("utils.unique_name",),
    "fluid.param_attr": ("fluid",),
    "audio.features.layers": ("audio.features",),
    "callbacks": ("hapi.callbacks",),
    "base.framework": ("framework",),
    "utils.cpp_extension.cpp_extension": ("utils.cpp_extension",),
    "amp.auto_cast": ("amp",),
    **_each("distributed", "communication communication.stream stream", "distributed"),
    **_each("distributed.fleet", "layers.mpu layers.mpu.random meta_parallel", "distributed.streams"),
    **_each("distributed.fleet.meta_parallel", "parallel_layers parallel_layers.random", "distributed.streams"),
    "utils.cpp_extension.extension_utils": ("utils.cpp_extension",),
    "distributed.fleet.base": ("distributed.fleet",),
    "distributed.parallel": ("distributed",),
    "base.core": ("framework.core",),
    "base.unique_name": ("utils.unique_name",),
    "utils.layers_utils": ("utils",),
}

_PARALLEL_LAYERS = {
    "distributed.parallel_layers": "ColumnParallelLinear ParallelCrossEntropy RowParallelLinear VocabParallelEmbedding"
}
_PIPELINES = {"distributed.pipeline": "LayerDesc PipelineLayer PipelineParallel SharedLayerDesc"}
_PLACES = "CPUPlace CUDAPinnedPlace CUDAPlace CustomPlace XPUPlace"
_PROGRAMS = "Program Variable default_main_program default_startup_program name_scope program_guard"
_CHECKS = "check_dtype check_type check_variable_and_dtype convert_dtype"
_LEGACY_OPS = (
    "anchor_generator argsort box_coder distribute_fpn_proposals generate_proposals_v2 matrix_nms multiclass_nms3"
)

#: module -> {the module that holds them: names}. `old=new` is for a name that is spelled otherwise there.
NAMES: dict[str, dict[str, str]] = {
    "": {
        "version": "__git_commit__=commit",
        "tensor.torch_creation": "as_tensor=asarray asarray",
        "amp": "autocast get_autocast_cpu_dtype get_autocast_dtype get_autocast_gpu_dtype is_autocast_enabled",
        "audio.functional.window": "bartlett_window blackman_window hamming_window hann_window kaiser_window",
        "tensor.grids": "range=inclusive_range",
        "nn.functional": "adaptive_avg_pool1d conv1d conv2d conv3d group_norm layer_norm",
        "device": "is_compiled_with_mlu=is_compiled_with_xpu",
    },
    "_C_ops": {"framework.raw_ops": "argsort multiclass_nms3"},
    "_legacy_C_ops": {"framework.raw_ops": " ".join(f"{name}=legacy_{name}" for name in _LEGACY_OPS.split())},
    "amp.auto_cast": {"amp.casting": "amp_state"},
    "autograd": {"autograd": "Function=PyLayer"},
    "base": {
        "": "ParamAttr Tensor get_flags is_compiled_with_cuda set_flags " + _PLACES,
        "static": "CompiledProgram Executor Scope cpu_places cuda_places global_scope scope_guard " + _PROGRAMS,
        "framework": "in_dygraph_mode",
    },
    "base.backward": {"static": "append_backward gradients"},
    "base.data_feeder": {"framework.checks": _CHECKS},
    "base.dygraph": {"": "enable_grad grad no_grad", "fluid.dygraph": "guard"},
    "base.dygraph.base": {"": "enable_grad grad no_grad", "framework": "in_to_static_mode"},
    "base.executor": {"static": "Executor global_scope scope_guard"},
    "base.framework": {
        "": "get_flags set_flags",
        "static": "Block Operator cpu_places cuda_places device_guard " + _PROGRAMS,
        "core.tensor": "EagerParamBase=Parameter Parameter",
        "framework.guards": "_stride_in_no_check_dy2st_diff=idle_guard",
    },
    "base.layer_helper": {"framework.raw_ops": "LayerHelper"},
    "base.param_attr": {"": "ParamAttr", "static": "WeightNormParamAttr"},
    "common_ops_import": {
        "static": "Variable default_main_program",
        "framework": "convert_np_dtype_to_dtype_ core dygraph_only in_dygraph_mode in_dynamic_mode",
        "framework.raw_ops": "LayerHelper",
        "framework.checks": _CHECKS,
    },
    "compat": {"compat.torch_style": "equal max median min nanmedian seed slogdet sort split unique"},
    "compat.nn.functional": {},
    "compat.nn.transformer": {},
    "core": {"framework.core": "EOFException VarDesc is_compiled_with_cuda"},
    "device": {
        "": "get_rng_state manual_seed set_rng_state",
        "device.cuda": "get_device_capability get_device_name max_memory_allocated max_memory_reserved",
    },
    "distributed.communication.group": {"distributed.groups": "Group _get_global_group=init_parallel_env"},
    "distributed.communication.reduce": {"distributed": "ReduceOp reduce"},
    "distributed.fleet.base.role_maker": {"distributed.fleet": "PaddleCloudRoleMaker"},
    "distributed.fleet.base.topology": {"distributed.topology": "HybridCommunicateGroup"},
    "distributed.fleet.layers.mpu": _PARALLEL_LAYERS,
    "distributed.fleet.layers.mpu.mp_layers": _PARALLEL_LAYERS,
    "distributed.fleet.meta_parallel": _PARALLEL_LAYERS | _PIPELINES,
    "distributed.fleet.meta_parallel.parallel_layers": _PARALLEL_LAYERS | _PIPELINES,
    "distributed.fleet.model": {"distributed.pipeline": "PipelineParallel"},
    "distributed.fleet.recompute": {"distributed.recomputing": "recompute recompute_sequential"},
    "distributed.fleet.utils": {"distributed.recomputing": "recompute"},
    "distributed.fleet.utils.hybrid_parallel_util": {
        "distributed.fleet_utils": "fused_allreduce_gradients obtain_optimizer_parameters_list"
    },
    "distributed.fleet.utils.log_util": {"distributed.fleet_utils": "logger"},
    "distributed.fleet.utils.mix_precision_utils": {
        "distributed.fleet_utils": "MixPrecisionLayer MixPrecisionOptimizer=unwrapped MixPrecisionScaler=unwrapped"
    },
    "distributed.parallel.parallel_helper": {"distributed": "_is_parallel_ctx_initialized=is_initialized"},
    "fluid.dygraph.dygraph_to_static": {"jit": "ProgramTranslator"},
    "fluid.dygraph.dygraph_to_static.program_translator": {"jit": "ProgramTranslator StaticFunction"},
    "framework": {
        "": "ParamAttr get_default_dtype load no_grad save seed set_default_dtype " + _PLACES,
        "core.tensor": "EagerParamBase=Parameter Parameter",
        "framework": "_current_expected_place_=_current_expected_place",
        "framework.raw_ops": "LayerHelper",
        "static": "Variable",
    },
    "framework.dtype": {"": "dtype finfo iinfo"},
    "framework.io": {"": "load save", "core.tensor": "EagerParamBase=Parameter"},
    "framework.io_utils": {"static": "Variable"},
    "framework.random": {
        "": "_manual_program_seed=seed get_cuda_rng_state get_rng_state seed set_cuda_rng_state set_rng_state"
    },
    "incubate": {
        "geometric": "segment_max segment_mean segment_min segment_sum",
        "incubate.optimizer": "LookAhead ModelAverage",
    },
    "incubate.distributed.fleet": {"distributed.recomputing": "recompute_sequential"},
    "incubate.optimizer": {"fluid.optimizer": "PipelineOptimizer RecomputeOptimizer"},
    "incubate.nn.layer.fused_dropout_add": {"incubate.nn": "FusedDropoutAdd"},
    "io.dataloader.dataloader_iter": {"io.reader": "_DataLoaderIterBase=_Pass"},
    "jit.dy2static": {},
    "jit.dy2static.program_translator": {"jit": "ProgramTranslator StaticFunction"},
    "nn": {"core.tensor": "Parameter"},
    "nn.layer.layers": {"framework": "in_declarative_mode=in_to_static_mode in_dygraph_mode"},
    "pir_utils": {
        "framework.guards": "DygraphOldIrGuard=idle_guard DygraphPirGuard=idle_guard IrGuard=static_guard "
        "OldIrGuard=static_guard"
    },
    "static": {"fluid.layers": "py_func", "fluid.optimizer": "ExponentialMovingAverage"},
    "static.nn": {"fluid.layers": "nce py_func"},
    "tensor": {"": "Tensor create_parameter", "tensor.creation": "create_tensor"},
    "utils.dlpack": {"": "from_dlpack to_dlpack"},
    "utils.lazy_import": {"utils": "try_import"},
}

#: Where classes were in earlier releases, whose pickles look for them there. It has the form of NAMES.
FORMER_HOMES: dict[str, dict[str, str]] = {
    "fluid.optimizer.averaging": {"fluid.optimizer.wrappers": "RecomputeOptimizer"},
    "jit.parts": {"jit.sublayers": "Part"},
    "static.spec": {"core.spec": "ExampleSpec HintedSpec InputSpec"},
}

#: Our own packages. Paddle's programs cannot import them or what is in them, though `core` has a few of Paddle's names.
INTERNAL = ("__main__", "capture", "cli", "core", "eager", "formats", "foundation", "ir", "ops", "runtime")
