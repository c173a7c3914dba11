"""Many different small calls, as in a notebook or a test suite: no call repeats, and each is read at once."""

import itertools

import numpy as np
from seeded import uniform


def matrix_calls(paddle):
    """Functions of two matrices of one shape."""
    F = paddle.nn.functional

    def rows(*numbers):
        return paddle.to_tensor(numbers)

    def classes(x):
        return paddle.arange(x.shape[0]) % x.shape[1]

    def definite(x):
        return x @ x.T + paddle.eye(x.shape[0])

    return {
        "add": lambda x, y: x + y[0],
        "subtract": lambda x, y: 1 - x - y,
        "multiply": lambda x, y: x * y,
        "divide": lambda x, y: x / (y + 2),
        "pow": lambda x, y: x**3,
        "exp": lambda x, y: paddle.exp(x),
        "log": lambda x, y: paddle.log(x + 2),
        "sqrt": lambda x, y: paddle.sqrt(x + 2),
        "rsqrt": lambda x, y: paddle.rsqrt(x + 2),
        "abs": lambda x, y: paddle.abs(x),
        "sin": lambda x, y: paddle.sin(x),
        "tanh": lambda x, y: paddle.tanh(x),
        "erf": lambda x, y: paddle.erf(x),
        "atan2": lambda x, y: paddle.atan2(x, y),
        "maximum": lambda x, y: paddle.maximum(x, y),
        "clip": lambda x, y: paddle.clip(x, -0.5, 0.5),
        "lerp": lambda x, y: paddle.lerp(x, y, 0.3),
        "where": lambda x, y: paddle.where(x > y, x, y * 2),
        "cast": lambda x, y: x.astype("float64"),
        "relu": lambda x, y: F.relu(x),
        "gelu": lambda x, y: F.gelu(x),
        "silu": lambda x, y: F.silu(x),
        "sigmoid": lambda x, y: F.sigmoid(x),
        "leaky_relu": lambda x, y: F.leaky_relu(x, 0.1),
        "hardswish": lambda x, y: F.hardswish(x),
        "softplus": lambda x, y: F.softplus(x),
        "softmax": lambda x, y: F.softmax(x),
        "log_softmax": lambda x, y: F.log_softmax(x, axis=0),
        "sum": lambda x, y: x.sum(axis=1),
        "mean": lambda x, y: x.mean(axis=0, keepdim=True),
        "max": lambda x, y: x.max(axis=1),
        "min": lambda x, y: x.min(),
        "prod": lambda x, y: paddle.prod(x + 1, axis=0),
        "std": lambda x, y: paddle.std(x, axis=1),
        "var": lambda x, y: paddle.var(x),
        "logsumexp": lambda x, y: paddle.logsumexp(x, axis=1),
        "cumsum": lambda x, y: paddle.cumsum(x, axis=1),
        "cumprod": lambda x, y: paddle.cumprod(x + 1.5, dim=0),
        "slice": lambda x, y: x[1:-1, 2:],
        "strided_slice": lambda x, y: x[::2, ::-1],
        "index_by_tensor": lambda x, y: x[rows(2, 0, 2)],
        "index_by_mask": lambda x, y: x[y > 0],
        "gather": lambda x, y: paddle.gather(x, rows(3, 1), axis=1),
        "gather_nd": lambda x, y: paddle.gather_nd(x, paddle.nonzero(y > 0.3)),
        "index_select": lambda x, y: paddle.index_select(x, rows(0, 3, 1)),
        "masked_fill": lambda x, y: paddle.masked_fill(x, y > 0, -1.0),
        "take_along_axis": lambda x, y: paddle.take_along_axis(x, y.argmax(axis=1, keepdim=True), 1),
        "scatter": lambda x, y: paddle.scatter(x, rows(2, 0), y[:2]),
        "embedding": lambda x, y: F.embedding(rows(1, 3, 1, 0), x),
        "one_hot": lambda x, y: x * F.one_hot(classes(x), x.shape[1]),
        "sort": lambda x, y: paddle.sort(x, axis=1),
        "argsort": lambda x, y: x[paddle.argsort(y[:, 0], descending=True)],
        "topk": lambda x, y: paddle.topk(x, 3)[0],
        "kthvalue": lambda x, y: paddle.kthvalue(x, 2)[0],
        "reshape": lambda x, y: x.reshape([x.shape[1], -1]),
        "transpose": lambda x, y: x.transpose([1, 0]),
        "concat": lambda x, y: paddle.concat([x, y], axis=1),
        "stack": lambda x, y: paddle.stack([x, y]),
        "split": lambda x, y: paddle.split(x, [2, -1], axis=1)[1],
        "tile": lambda x, y: paddle.tile(x, [2, 3]),
        "expand": lambda x, y: x.unsqueeze(0).expand([3, -1, -1]),
        "flip": lambda x, y: paddle.flip(x, [0]),
        "roll": lambda x, y: paddle.roll(x, 2, axis=1),
        "tril": lambda x, y: paddle.tril(x),
        "repeat_interleave": lambda x, y: paddle.repeat_interleave(x, 2, axis=0),
        "matmul": lambda x, y: paddle.matmul(x, y, transpose_y=True),
        "bmm": lambda x, y: paddle.bmm(x.unsqueeze(2), y.unsqueeze(1)),
        "dot": lambda x, y: paddle.dot(x[0], y[1]),
        "outer": lambda x, y: paddle.outer(x[0], y[:, 0]),
        "einsum": lambda x, y: paddle.einsum("ij,ik->jk", x, y),
        "linear": lambda x, y: F.linear(x, y.T, y[:, 0]),
        "norm": lambda x, y: paddle.linalg.norm(x, axis=1),
        "inv": lambda x, y: paddle.linalg.inv(definite(x)),
        "solve": lambda x, y: paddle.linalg.solve(definite(x), y),
        "cholesky": lambda x, y: paddle.linalg.cholesky(definite(x)),
        "trace": lambda x, y: paddle.trace(x),
        "layer_norm": lambda x, y: F.layer_norm(x, x.shape[1:], y[0], y[1]),
        "normalize": lambda x, y: F.normalize(x),
        "cosine_similarity": lambda x, y: F.cosine_similarity(x, y),
        "cross_entropy": lambda x, y: F.cross_entropy(x, classes(x)),
        "nll_loss": lambda x, y: F.nll_loss(x, classes(x)),
        "mse_loss": lambda x, y: F.mse_loss(x, y),
        "l1_loss": lambda x, y: F.l1_loss(x, y),
        "smooth_l1_loss": lambda x, y: F.smooth_l1_loss(x, y),
        "bce_with_logits": lambda x, y: F.binary_cross_entropy_with_logits(x, (y > 0).astype("float32")),
        "kl_div": lambda x, y: F.kl_div(x, F.softmax(y.detach())),
        "margin_ranking_loss": lambda x, y: F.margin_ranking_loss(x, y, paddle.ones(x.shape), margin=0.2),
    }


def image_calls(paddle):
    """Functions of a batch of images with four channels, and of a weight of shape [4, 4, 3, 3]."""
    F = paddle.nn.functional

    def batch_norm(x, w):
        return F.batch_norm(x, paddle.zeros([4]), paddle.ones([4]), w[0, :, 0, 0], w[1, :, 0, 0], training=True)

    return {
        "conv1d": lambda x, w: F.conv1d(x.flatten(2), w[:, :, 0]),
        "conv2d": lambda x, w: F.conv2d(x, w, padding=1),
        "strided_conv2d": lambda x, w: F.conv2d(x, w, stride=2),
        "depthwise_conv2d": lambda x, w: F.conv2d(x, w[:, :1], padding=1, groups=4),
        "conv2d_transpose": lambda x, w: F.conv2d_transpose(x, w, stride=2),
        "max_pool1d": lambda x, w: F.max_pool1d(x.flatten(2), 3),
        "max_pool2d": lambda x, w: F.max_pool2d(x, 3, stride=2, padding=1),
        "avg_pool2d": lambda x, w: F.avg_pool2d(x, 2),
        "adaptive_avg_pool2d": lambda x, w: F.adaptive_avg_pool2d(x, 3),
        "adaptive_max_pool2d": lambda x, w: F.adaptive_max_pool2d(x, 1),
        "batch_norm": batch_norm,
        "instance_norm": lambda x, w: F.instance_norm(x, weight=w[0, :, 0, 0], bias=w[1, :, 0, 0]),
        "group_norm": lambda x, w: F.group_norm(x, 2, weight=w[0, :, 0, 0], bias=w[1, :, 0, 0]),
        "prelu": lambda x, w: F.prelu(x, w[0, :, 0, 0]),
        "nearest_interpolate": lambda x, w: F.interpolate(x, scale_factor=2),
        "bilinear_interpolate": lambda x, w: F.interpolate(x, size=[11, 14], mode="bilinear"),
        "bicubic_interpolate": lambda x, w: F.interpolate(x, size=[9, 13], mode="bicubic"),
        "constant_pad": lambda x, w: F.pad(x, [1, 2, 0, 1]),
        "reflect_pad": lambda x, w: F.pad(x, [2, 2, 1, 1], mode="reflect"),
        "pixel_shuffle": lambda x, w: F.pixel_shuffle(x, 2),
        "unfold": lambda x, w: F.unfold(x, 3),
        "flatten": lambda x, w: paddle.flatten(x, 1),
        "global_mean": lambda x, w: x.mean(axis=[2, 3]),
    }


def digest(tensor):
    """One number that depends on the values, their signs and their order, and in which nothing cancels."""
    values = tensor.numpy().ravel()
    return np.average(np.abs(values) + values / 2, weights=np.arange(1, values.size + 1))


def small_calls(paddle, rng, steps=110):
    sizes = rng.permutation(list(itertools.product(range(5, 16), range(6, 21)))).tolist()
    matrices, images = matrix_calls(paddle), image_calls(paddle)
    calls = list((matrices | images).items())
    results = {}
    for number in rng.permutation(len(calls))[:steps]:
        (name, call), size = calls[number], sizes[number]
        shapes = ([2, 4, *size], [4, 4, 3, 3]) if name in images else (size, size)
        x, y = (paddle.to_tensor(uniform(rng, *shape), stop_gradient=False) for shape in shapes)
        output = call(x, y)
        value = digest(output)
        # Under a plain sum, the gradients of softmax and the norms would be zero.
        output.backward(paddle.to_tensor(np.asarray(uniform(rng, *output.shape), output.numpy().dtype)))
        results[name] = [value, digest(x.grad)]
    return results
