"""Calls of tensor functions, whose results are recorded from Paddle."""


def under(module, names):
    return " ".join(f"{module}.{name}" for name in names.split())


def _eigenpairs_in_order(f, t):
    values, vectors = (each.numpy() for each in f(t.gram))
    order = values.real.argsort()
    return values[order], abs(vectors[:, order])


def _low_rank(f, t):
    u, s, v = f(t.floats(5, 3), q=3)
    return s, (u * s) @ v.T


_ELEMENTWISE = {
    "abs_ acos_ asin_ asinh_ atan_ atanh_ cos_ cosh_ erf_ erfinv_ exp_ expm1_ i0 i0_ i1 neg_ negative positive "
    "reciprocal reciprocal_ sigmoid_ sin_ sinc_ sinh_ square_ tan_ tanh_ deg2rad rad2deg": lambda f, t: f(t.x),
    "acosh_ digamma_ gammaln gammaln_ lgamma_ log_ log2_ log10_ log1p_ rsqrt_ sqrt_": lambda f, t: f(t.positive),
    "ceil_ floor_ frac frac_ round_ trunc_": lambda f, t: f(t.wide),
    "logit logit_": lambda f, t: f(t.shares, 0.3),
    "multigammaln multigammaln_ polygamma polygamma_": lambda f, t: f(t.positive, 2),
    "gammainc gammainc_ gammaincc gammaincc_": lambda f, t: f(t.positive, t.shares),
    "pow_": lambda f, t: f(t.positive, 1.5),
    "copysign copysign_ div div_ divide_ true_divide hypot_ mul mul_ multiply_ heaviside floor_mod floor_mod_ mod "
    "mod_ remainder_ add_ sub sub_ subtract_": lambda f, t: f(t.x, t.y),
    "eq ge greater gt le less lt ne isclose allclose": lambda f, t: f(t.x, t.tied),
    # The cast leaves the dtype out: in Paddle the operand becomes bool, and here it keeps its own.
    "equal_ greater_equal_ greater_than_ less_ less_equal_ less_than_ not_equal_": lambda f, t: f(t.x, t.tied).cast(
        "bool"
    ),
    "floor_divide_ gcd_ lcm lcm_ bitwise_and_ bitwise_or_ bitwise_xor_ bitwise_left_shift_ "
    "bitwise_right_shift_": lambda f, t: f(t.ints, t.counts),
    "bitwise_invert bitwise_invert_ bitwise_not_": lambda f, t: f(t.ints),
    "logical_and_ logical_or_ logical_xor_": lambda f, t: f(t.mask, t.other_mask),
    "logical_not_": lambda f, t: f(t.mask),
    "ldexp ldexp_": lambda f, t: f(t.x, t.counts),
    "lerp lerp_": lambda f, t: f(t.x, t.y, 0.25),
    "clamp clamp_ clip_": lambda f, t: f(t.x, -0.3, 0.2),
    "scale_": lambda f, t: f(t.x, 2.0, 1.0, False),
    "increment": lambda f, t: f(t([2.0]), 3.0),
    "cast_": lambda f, t: f(t.positive, "int32"),
    "fmax fmin": lambda f, t: f(t.gaps, t.x),
    "isneginf isposinf": lambda f, t: f(t.odd),
    "nan_to_num nan_to_num_": lambda f, t: f(t.odd, 5.0, 6.0, -7.0),
    "angle as_real view_as_real sgn": lambda f, t: f(t.complex),
    "isreal": lambda f, t: f(t([1 + 0j, 2 + 1j])),
    "as_complex view_as_complex": lambda f, t: f(t.cube),
    "polar": lambda f, t: f(t.positive, t.x),
    "is_complex is_floating_point is_integer": lambda f, t: [f(t.x), f(t.ints), f(t.complex), f(t.mask)],
    "is_tensor": lambda f, t: [f(t.x), f(t.x.numpy())],
    "is_empty rank": lambda f, t: [f(t.x), f(t.vector[:0])],
}

_REDUCTIONS = {
    "amax amin logcumsumexp cumprod cumprod_ cumsum_": lambda f, t: f(t.x, 1),
    "nanmean nansum": lambda f, t: f(t.gaps, 1),
    "count_nonzero": lambda f, t: f(t.ints, 1),
    "quantile": lambda f, t: f(t.x, [0.2, 0.7], 1),
    "nanquantile": lambda f, t: f(t.gaps, 0.3, 1),
    "kthvalue": lambda f, t: f(t.x, 2),
    "sort msort diff": lambda f, t: f(t.x),
    "trapezoid": lambda f, t: f(t.x, t.y),
    "reduce_as": lambda f, t: f(t.x, t.vector),
    "renorm renorm_": lambda f, t: f(t.x, 2.0, 1, 0.5),
    "cdist": lambda f, t: f(t.x, t.square, 1.0),
    "bincount": lambda f, t: f(t([1, 3, 1]), t.vector, 5),
    "bucketize": lambda f, t: f(t.counts, t([1, 2, 4]), right=True),
    "histogram histogram_bin_edges": lambda f, t: f(t.x, 4, -1, 1),
    "histogramdd": lambda f, t: f(t.floats(6, 2), [2, 3]),
    "unique_consecutive": lambda f, t: f(t([1, 1, 2, 2, 2, 1]), True, True),
}

_SHAPES = {
    "argwhere tolist t_ tril_ triu_ ravel": lambda f, t: f(t.ints),
    "matrix_transpose linalg.matrix_transpose flatten_ rot90": lambda f, t: f(t.cube),
    "atleast_1d": lambda f, t: f(t(2.0), t.vector),
    "as_strided": lambda f, t: f(t.x, [2, 2], [1, 3]),
    "broadcast_shapes": lambda f, t: f([2, 1, 3], [4, 1], [3]),
    "broadcast_to": lambda f, t: f(t.vector, [2, 3]),
    "expand_as": lambda f, t: f(t.vector, t.x),
    "chunk": lambda f, t: f(t.x, 3, 1),
    "tensor_split": lambda f, t: f(t.x, 2, 1),
    "dsplit hsplit vsplit": lambda f, t: f(t.cube, [1]),
    "column_stack concatenate row_stack vstack": lambda f, t: f([t.x, t.y]),
    "diag_embed nn.functional.diag_embed diagflat": lambda f, t: f(t.vector, 1),
    "diagonal linalg.diagonal reverse unsqueeze_": lambda f, t: f(t.x, 1),
    "moveaxis swapaxes swapdims": lambda f, t: f(t.cube, 0, 2),
    "permute transpose_": lambda f, t: f(t.cube, [1, 2, 0]),
    "narrow": lambda f, t: f(t.x, 1, 1, 2),
    "repeat_interleave": lambda f, t: f(t.x, t([2, 0, 1]), 1),
    "reshape_ view": lambda f, t: f(t.x, [3, 2]),
    "view_as": lambda f, t: f(t.x, t.y.T),
    "squeeze_": lambda f, t: f(t.signal),
    "unflatten": lambda f, t: f(t.signal, 2, [2, -1]),
    "unfold": lambda f, t: f(t.signal, 2, 3, 1),
    "empty_like": lambda f, t: [f(t.x).shape, f(t.ints).dtype == t.paddle.int64],
    "from_numpy": lambda f, t: f(t.counts.numpy()),
    "logspace": lambda f, t: f(0, 3, 4, 2.0),
    "tril_indices triu_indices": lambda f, t: f(3, 4, 1),
    "vander": lambda f, t: f(t.vector, 4),
    "iinfo": lambda f, t: [f(t.paddle.int16).min, f(t.paddle.int16).max, f(t.paddle.uint8).bits],
}

_INDEXING = {
    "index_sample": lambda f, t: f(t.x, t.places),
    "take_along_dim": lambda f, t: f(t.x, t.places, 1),
    "index_add_": lambda f, t: f(t.x, t([2, 0, 2]), 1, t.y),
    "index_fill index_fill_": lambda f, t: f(t.x, t([2, 0]), 1, 7.0),
    "index_put index_put_": lambda f, t: f(t.x, (t([0, 1, 0]), t([2, 1, 2])), t.vector, True),
    "masked_fill masked_fill_": lambda f, t: f(t.x, t.other_mask, 7.0),
    "masked_scatter masked_scatter_": lambda f, t: f(t.x, t.other_mask, t.y),
    "where_": lambda f, t: f(t.other_mask, t.x, t.y),
    "put_along_axis_": lambda f, t: f(t.x, t.places, t.y, 1, "add"),
    "scatter_": lambda f, t: f(t.square, t([2, 2]), t.y, False),
    "scatter_add scatter_add_": lambda f, t: f(t.x, 1, t.places, t.y),
    "scatter_reduce": lambda f, t: f(t.x, 1, t.places, t.y, "amax"),
    "scatter_nd": lambda f, t: f(t([[2], [2]]), t.x, [3, 3]),
    "diagonal_scatter": lambda f, t: f(t.square, t([7.0, 8.0]), 1),
    "select_scatter": lambda f, t: f(t.x, t.vector, 0, 1),
    "slice_scatter": lambda f, t: f(t.square, t.x, [0], [0], [3], [2]),
    "incubate.segment_max incubate.segment_min incubate.segment_sum": lambda f, t: f(t.square, t([0, 0, 2])),
    "geometric.send_ue_recv": lambda f, t: f(t.square, t.gram, t([0, 1, 2]), t([1, 1, 0]), "mul", "mean"),
    "geometric.send_uv": lambda f, t: f(t.square, t.gram, t([0, 2]), t([1, 1]), "sub"),
}

_ALGEBRA = {
    "addmm addmm_": lambda f, t: f(t.x, t.y, t.square, 0.5, 2.0),
    "baddbmm baddbmm_": lambda f, t: f(t.cube, t.floats(2, 3, 4), t.floats(2, 4, 2), 0.5, 2.0),
    "mm linalg.matmul": lambda f, t: f(t.x, t.square),
    "mv": lambda f, t: f(t.x, t.vector),
    "ger": lambda f, t: f(t.vector, t.floats(2)),
    "inner vecdot linalg.vecdot linalg.cross": lambda f, t: f(t.x, t.y),
    "cholesky eigvalsh linalg.eigvalsh": lambda f, t: f(t.gram),
    "inverse": lambda f, t: f(t.square),
    "linalg.cholesky_inverse": lambda f, t: f(t.square.tril()),
    "linalg.cholesky_solve": lambda f, t: f(t.x.T, t.square.tril()),
    "linalg.corrcoef linalg.cov": lambda f, t: f(t.x),
    "linalg.eig": _eigenpairs_in_order,
    "linalg.lstsq": lambda f, t: f(t.x.T, t.y.T, driver="gelsd"),
    "linalg.matrix_power": lambda f, t: f(t.square, -2),
    "linalg.ormqr": lambda f, t: f(t.floats(3, 3), t.vector, t.x.T),
    "linalg.pca_lowrank linalg.svd_lowrank": _low_rank,
    under("fft", "fft fft2 fftshift hfft2 ifft ifft2 ifftn"): lambda f, t: f(t.complex),
    "fft.ihfft2": lambda f, t: f(t.x, norm="ortho"),
    "fft.rfftfreq": lambda f, t: f(5, 0.5),
}

CALLS = _ELEMENTWISE | _REDUCTIONS | _SHAPES | _INDEXING | _ALGEBRA
