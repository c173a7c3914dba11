"""The examples whose results differ on purpose. They do not count as passing."""

#: The start of a row in docs/differences.md -> the examples that it explains.
_ROWS = {
    "`amp.auto_cast`": "amp.GradScaler amp.is_float16_supported nn.Layer.float16 "
    "amp.debugging.collect_operator_stats amp.debugging.disable_operator_stats_collection",
    "An index out of range": "nn.functional.hsigmoid_loss",
    "`argsort`": "argsort",
    "`audio.features`": "audio.features.LogMelSpectrogram",
    "`distribution.kl_divergence` of two `Geometric`": "distribution.Geometric.kl_divergence",
    "`empty`": "Tensor.new_empty",
    "`from_dlpack`": "from_dlpack-2",
    "`isin(assume_unique=True)`": "isin",
    "`linalg.householder_product`": "linalg.householder_product linalg.ormqr",
    "`nn.AdaptiveLogSoftmaxWithLoss`": "nn.AdaptiveLogSoftmaxWithLoss",
    "`nn.functional.hsigmoid_loss`": "nn.HSigmoidLoss",
    "`nn.initializer.Bilinear`": "nn.initializer.Bilinear",
    "`nn.utils.spectral_norm`": "nn.utils.spectral_norm",
    "`optimizer.Adam` on a sparse gradient": "nn.Embedding",
    "`optimizer.Adam` and `AdamW` with tensors as betas": "optimizer.Adam-2 optimizer.AdamW",
    "`optimizer.LBFGS`": "optimizer.LBFGS.state_dict",
    "`static.auc`": "static.auc",
    "Very deep networks": "vision.models.resnet152 vision.models.resnext152_32x4d vision.models.resnext152_64x4d",
    "`tanh`": "distribution.TanhTransform",
    "`Tensor.shape`": "static.Variable.size",
}
EXPLAINED = {name: row for row, names in _ROWS.items() for name in names.split()}
