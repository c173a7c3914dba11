"""Paddle's names that can be imported, subclassed and given to `isinstance`, but raise when they are called.

Toolkits import these at the top of files that also hold what does work. A name that they only probe for, with
`hasattr` or `try: import`, to choose a faster path does not belong here: while it is lacking they take the plain one.
"""

_SPLIT = "tensors keep their whole shapes in dualmode, and XLA adds the collectives. Use fleet's parallel layers."
_SHARDED = "it is a part of Paddle's own sharding engine. Use shard_optimizer or group_sharded_parallel."
_SERVERS = "dualmode has no parameter servers. Use fleet.init(is_collective=True)."
_FUSED = "it is a fused kernel for one vendor's devices. Turn off the option that selects it: XLA fuses plain layers."
_QUANTISED = "dualmode has no quantisation in training. Train in floating point, and quantise with `dualmode convert`."
_SPARSE = "dualmode has no sparse tensors. Use dense ones."

_FLEET = "distributed.fleet"
_OPTIMIZERS = f"{_FLEET}.meta_optimizers.dygraph_optimizer"
_COLLECTIVES = "_c_concat _c_identity _c_lookup_table _c_softmax_with_cross_entropy _c_split _mp_allreduce split"

#: module -> {the reason: names}. `*` stands for every public name that is not found otherwise.
REFUSED: dict[str, dict[str, str]] = {
    "_C_ops": {_FUSED: "fused_bias_act"},
    "_legacy_C_ops": {_FUSED: "coalesce_tensor"},
    "distributed": {
        _SHARDED: "Strategy to_static",
        _SERVERS: "InMemoryDataset QueueDataset",
        _SPLIT: "split",
    },
    "distributed.collective": {_SPLIT: _COLLECTIVES},
    "distributed.communication.reduce": {_SPLIT: "_get_reduce_op"},
    _FLEET: {
        _SPLIT: "CommunicateTopology",
        _SERVERS: "MultiSlotDataGenerator UserDefinedRoleMaker init_server init_worker run_server stop_worker",
    },
    f"{_FLEET}.auto": {_SHARDED: "*"},
    f"{_FLEET}.base.topology": {_SPLIT: "CommunicateTopology"},
    f"{_FLEET}.layers.mpu.mp_ops": {_SPLIT: _COLLECTIVES},
    _OPTIMIZERS: {_SHARDED: "DygraphShardingOptimizer", _SPLIT: "HybridParallelOptimizer"},
    f"{_OPTIMIZERS}.dygraph_sharding_optimizer": {_SHARDED: "DygraphShardingOptimizer DygraphShardingOptimizerV2"},
    f"{_OPTIMIZERS}.hybrid_parallel_optimizer": {_SPLIT: "HybridParallelClipGrad HybridParallelOptimizer"},
    f"{_FLEET}.meta_parallel": {_SPLIT: "TensorParallel"},
    f"{_FLEET}.meta_parallel.sharding.group_sharded_optimizer_stage2": {_SHARDED: "GroupShardedOptimizerStage2"},
    f"{_FLEET}.meta_parallel.sharding.group_sharded_stage2": {_SHARDED: "GroupShardedStage2"},
    f"{_FLEET}.meta_parallel.sharding.group_sharded_stage3": {_SHARDED: "GroupShardedStage3"},
    f"{_FLEET}.meta_parallel.sharding.group_sharded_utils": {_SHARDED: "GroupShardedScaler"},
    f"{_FLEET}.model": {_SPLIT: "TensorParallel"},
    f"{_FLEET}.utils.sequence_parallel_utils": {
        _SPLIT: "AllGatherOp ColumnSequenceParallelLinear GatherOp ReduceScatterOp RowSequenceParallelLinear ScatterOp "
        "mark_as_sequence_parallel_parameter register_sequence_parallel_allreduce_hooks"
    },
    "incubate.nn": {
        _FUSED: "FusedFeedForward FusedMultiHeadAttention FusedMultiTransformer FusedTransformerEncoderLayer"
    },
    "incubate.nn.functional": {
        _FUSED: "block_multihead_attention fused_bias_act fused_layer_norm fused_multi_transformer fused_rms_norm "
        "masked_multihead_attention variable_length_memory_efficient_attention"
    },
    "nn.quant.format": {_QUANTISED: "ConvertibleQuantedLayer"},
    "quantization": {_QUANTISED: "*"},
    **{module: {_SPARSE: "*"} for module in ("sparse", "sparse.nn", "sparse.nn.functional")},
    "static.quantization": {_QUANTISED: "*"},
}
