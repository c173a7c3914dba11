"""Calls of layers, their functions and schedules, whose results are recorded from Paddle."""

from tests.values.tensor_calls import under

F = "nn.functional"


def layer(operands, *arguments, **options):
    """Builds the layer from the arguments, and calls it on the inputs of these names."""
    return lambda f, t: t.filled(f(*arguments, **options))(*(getattr(t, name) for name in operands.split()))


def _unpooled(rank, operand, *arguments):
    def call(f, t):
        pooled = getattr(t.paddle.nn.functional, f"max_pool{rank}d")(getattr(t, operand), 2, return_mask=True)
        return f(*arguments)(*pooled) if arguments else f(*pooled, 2)

    return call


def _rates(*arguments, losses=(), **options):
    def call(f, t):
        schedule, rates = f(*arguments, **options), []
        for step in range(8):
            rates.append(float(schedule()))
            schedule.step(*losses[step : step + 1])
        return rates

    return call


def _both_ways(f, t):
    return t.filled(f(t.paddle.nn.GRUCell(2, 2), t.paddle.nn.GRUCell(2, 2)))(t.cube, None, t([3, 2]))


def _initialized(shape, *arguments):
    return lambda f, t: t.paddle.create_parameter(shape, "float32", default_initializer=f(*arguments))


def _clipped(f, t):
    weight = t.paddle.create_parameter([2, 3], "float32")
    return f(0.5)([(weight, t.x)])[0][1]


_ACTIVATIONS = {
    under("nn", "GELU SiLU Sigmoid Swish LogSoftmax"): layer("x"),
    under("nn", "ELU LeakyReLU Softplus"): layer("x", 0.3),
    "nn.Hardtanh": layer("x", -0.3, 0.2),
    "nn.GLU": layer("signal"),
    "nn.Maxout": layer("image", 2),
    under(F, "logsigmoid relu_ softmax_ swish tanh_"): lambda f, t: f(t.x),
    under(F, "elu_ leaky_relu_ thresholded_relu_"): lambda f, t: f(t.x, 0.3),
    f"{F}.hardtanh_": lambda f, t: f(t.x, -0.3, 0.2),
    f"{F}.swiglu incubate.nn.functional.swiglu": lambda f, t: [f(t.x, t.y), f(t.signal)],
    f"{F}.label_smooth": lambda f, t: f(t.shares, epsilon=0.3),
}

_POOLING = {
    under("nn", "AvgPool1D MaxPool1D"): layer("signal", 3, 2, 1),
    "nn.AdaptiveMaxPool1D": layer("signal", 3, return_mask=True),
    "nn.AdaptiveMaxPool2D": layer("image", 2, return_mask=True),
    under("nn", "AdaptiveAvgPool3D AdaptiveMaxPool3D"): layer("volume", [1, 2, 3]),
    "nn.AvgPool3D compat.nn.AvgPool3D": layer("volume", 2, 2, 1),
    "nn.LPPool1D": layer("signal", 2, 2),
    "nn.LPPool2D": layer("image", 2, 2),
    "nn.FractionalMaxPool2D": layer("image", [2, 3], random_u=0.3),
    "nn.FractionalMaxPool3D": lambda f, t: f(2, random_u=0.3)(t.floats(1, 1, 3, 4, 5)),
    f"{F}.fractional_max_pool3d": lambda f, t: f(t.floats(1, 1, 3, 4, 5), 2, random_u=0.7, return_mask=True),
    "nn.MaxUnPool1D": _unpooled(1, "signal", 2),
    "nn.MaxUnPool2D": _unpooled(2, "image", 2),
    "nn.MaxUnPool3D": _unpooled(3, "volume", 2),
    f"{F}.max_unpool3d": _unpooled(3, "volume"),
    under(F, "adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d"): lambda f, t: f(t.volume, [1, 2, 3]),
    under(F, "adaptive_max_pool1d max_pool1d"): lambda f, t: f(t.signal, 3, return_mask=True),
}

_PADDING = {
    under("nn", "CircularPad1D ReflectionPad1D ReplicationPad1D ZeroPad1D Pad1D"): layer("signal", [1, 2]),
    under("nn", "CircularPad2D ReflectionPad2D ReplicationPad2D Pad2D"): layer("image", [0, 2, 1, 0]),
    under("nn", "CircularPad3D ReflectionPad3D ReplicationPad3D ZeroPad3D Pad3D"): layer("volume", [1, 0, 0, 0, 0, 1]),
    "nn.ConstantPad1D": layer("signal", [1, 2], 7.0),
    "nn.ConstantPad2D": layer("image", [0, 2, 1, 0], 7.0),
    "nn.ConstantPad3D": layer("volume", [1, 0, 0, 0, 0, 1], 7.0),
    f"{F}.zeropad2d": lambda f, t: f(t.image, [0, 2, 1, 0]),
    under("nn", "UpsamplingBilinear2D UpsamplingNearest2D"): layer("image", [4, 3]),
    f"{F}.upsample": lambda f, t: f(t.image, [4, 3], mode="bilinear"),
    "nn.Unflatten": layer("signal", 2, [2, 2]),
    "compat.nn.functional.unfold": lambda f, t: f(t.image, 2, stride=[1, 2]),
}

_WEIGHTED = {
    "nn.Conv1DTranspose": layer("signal", 2, 1, 3, 2, 1),
    "nn.Conv2DTranspose": layer("image", 2, 1, 2, 2, 1),
    under("nn", "Conv3D Conv3DTranspose"): layer("volume", 2, 1, 2),
    "conv3d": lambda f, t: f(t.volume, t.floats(2, 1, 1, 2, 2), groups=2),
    f"{F}.conv1d_transpose": lambda f, t: f(t.signal, t.floats(2, 1, 2), stride=2, output_padding=1),
    "nn.Bilinear": layer("x y", 3, 3, 2),
    under("nn", "BatchNorm3D InstanceNorm3D"): layer("volume", 2),
    "nn.InstanceNorm1D": layer("signal", 2),
    "nn.LocalResponseNorm": layer("image", 3, 0.5),
    under("nn", "LSTMCell SimpleRNNCell"): layer("x", 3, 2),
    "nn.BiRNN": _both_ways,
    under("nn", "CosineSimilarity PairwiseDistance"): layer("x y"),
    f"{F}.pairwise_distance": lambda f, t: f(t.x, t.y, 1.0, keepdim=True),
    "nn.ClipGradByNorm": _clipped,
    "text.ViterbiDecoder": lambda f, t: f(t.square, False)(t.floats(2, 4, 3), t([4, 3])),
    "nn.initializer.Dirac": _initialized([4, 2, 3], 2),
    "nn.init.constant_": lambda f, t: (f(x := t.x, 7.0), x)[1],
    under("nn.init", "ones_ zeros_ dirac_"): lambda f, t: (f(x := t.cube), x)[1],
    under("nn.quant", "add subtract multiply divide"): layer("x y"),
    "nn.quant.matmul": layer("x square"),
    under("nn.quant", "flatten Stub"): layer("cube"),
    "nn.quant.concat": lambda f, t: f()([t.x, t.y], 1),
    "nn.quant.reshape": lambda f, t: f()(t.x, [3, 2]),
    "nn.quant.transpose": lambda f, t: f()(t.x, [1, 0]),
}

_SCHEDULES = {
    "CosineAnnealingWarmRestarts": _rates(0.5, 2, 2, 0.1),
    "CyclicLR": _rates(0.1, 0.5, 2, 3, "triangular2"),
    "InverseTimeDecay NaturalExpDecay": _rates(0.5, 0.3),
    "LambdaDecay MultiplicativeDecay": _rates(0.5, lambda epoch: 1 / (1 + epoch)),
    "LinearLR": _rates(0.5, 4),
    "MultiStepDecay": _rates(0.5, [2, 5], 0.3),
    "NoamDecay": _rates(16, 3, 2.0),
    "OneCycleLR": _rates(0.5, 10),
    "ReduceOnPlateau": _rates(0.5, patience=1, cooldown=1, losses=(3.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 1.0)),
}

CALLS = _ACTIVATIONS | _POOLING | _PADDING | _WEIGHTED
CALLS |= {under("optimizer.lr", names): call for names, call in _SCHEDULES.items()}
