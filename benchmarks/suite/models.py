"""The benchmark's models, written once over a kit: the few layers and functions that each framework supplies."""

import itertools
import os
from typing import Any, NamedTuple

import numpy as np


class Workload(NamedTuple):
    build: Any
    batch: int
    #: The shape of one sample.
    sample: tuple
    classes: int
    optimizer: str
    #: If the input is token ids, their number.
    words: int = 0

    def data(self, number, batch=None, sample=None):
        rng, shape = np.random.default_rng(number), (batch or self.batch, *(sample or self.sample))
        x = rng.integers(0, self.words, shape) if self.words else rng.standard_normal(shape, "float32")
        return x, rng.integers(0, self.classes, shape[:1])


def chain(kit, *steps):
    def forward(parts, x):
        for part in parts:
            x = part(x)
        return x

    return kit.module(forward, *steps)


def mlp(kit):
    return chain(kit, kit.linear(784, 512), kit.relu, kit.linear(512, 256), kit.relu, kit.linear(256, 10))


def lenet(kit):
    features = kit.conv(1, 6, 5, bias=True), kit.relu, kit.max_pool(2, 2, 0), kit.conv(6, 16, 5, bias=True), kit.relu
    head = kit.flatten, kit.linear(16 * 7 * 7, 120), kit.relu, kit.linear(120, 84), kit.relu, kit.linear(84, 10)
    return chain(kit, kit.image, *features, kit.max_pool(2, 2, 0), *head)


def conv_norm(kit, inputs, outputs, size, stride=1, groups=1, relu=True):
    return chain(kit, kit.conv(inputs, outputs, size, stride, groups), kit.batch_norm(outputs), *[kit.relu] * relu)


def bottleneck(kit, inputs, width, outputs, stride, groups):
    steps = [conv_norm(kit, inputs, width, 1), conv_norm(kit, width, width, 3, stride, groups)]
    steps.append(conv_norm(kit, width, outputs, 1, relu=False))
    if groups > 1:
        squeeze = kit.linear(outputs, outputs // 16), kit.relu, kit.linear(outputs // 16, outputs), kit.sigmoid
        steps.append(
            kit.module(lambda parts, x: x * kit.per_channel(parts[0](x)), chain(kit, kit.global_pool, *squeeze))
        )
    shortcut = chain(kit) if inputs == outputs else conv_norm(kit, inputs, outputs, 1, stride, relu=False)
    return kit.module(lambda parts, x: kit.relu(parts[0](x) + parts[1](x)), chain(kit, *steps), shortcut)


def residual_network(kit, depths, groups=1):
    steps, inputs = [kit.image, conv_norm(kit, 3, 64, 7, 2), kit.max_pool(3, 2, 1)], 64
    for stage, depth in enumerate(depths):
        for block in range(depth):
            width, outputs = (128 if groups > 1 else 64) << stage, 256 << stage
            steps.append(bottleneck(kit, inputs, width, outputs, 2 if stage and not block else 1, groups))
            inputs = outputs
    return chain(kit, *steps, kit.global_pool, kit.linear(inputs, 100))


def mobilenet(kit):
    widths = [32, 64, 128, 128, 256, 256, *[512] * 6, 1024, 1024]
    steps = [kit.image, conv_norm(kit, 3, 32, 3, 2)]
    for inputs, outputs in itertools.pairwise(widths):
        stride = 2 if outputs > inputs > 32 else 1
        steps += [conv_norm(kit, inputs, inputs, 3, stride, inputs), conv_norm(kit, inputs, outputs, 1)]
    return chain(kit, *steps, kit.global_pool, kit.linear(1024, 100))


def encoder_layer(kit, width, heads):
    def forward(parts, x):
        query, key, value, mix, norm1, widen, narrow, norm2, drop_weights, drop1, drop2 = parts
        batch, length = x.shape[0], x.shape[1]
        q, k, v = (
            kit.permute(each(x).reshape([batch, length, heads, width // heads]), [0, 2, 1, 3])
            for each in (query, key, value)
        )
        weights = drop_weights(kit.softmax(q @ kit.permute(k, [0, 1, 3, 2]) * (width // heads) ** -0.5))
        x = norm1(x + drop1(mix(kit.permute(weights @ v, [0, 2, 1, 3]).reshape([batch, length, width]))))
        return norm2(x + drop2(narrow(kit.gelu(widen(x)))))

    attention = [*(kit.linear(width, width) for _ in range(4)), kit.layer_norm(width)]
    dense = kit.linear(width, 4 * width), kit.linear(4 * width, width), kit.layer_norm(width)
    return kit.module(forward, *attention, *dense, *(kit.dropout() for _ in range(3)))


def transformer(kit):
    layers = [encoder_layer(kit, 256, 8) for _ in range(4)]
    return chain(kit, kit.embedding(5000, 256), *layers, lambda x: x.mean(1), kit.linear(256, 10))


def lstm(kit):
    return chain(kit, kit.lstm(128, 256), kit.lstm(256, 256), lambda x: x.mean(1), kit.linear(256, 10))


def cell_loop(kit):
    def forward(parts, x):
        update, reset, candidate, head = parts
        state = x[:, 0] * 0
        for step in range(x.shape[1]):
            both = kit.concat([x[:, step], state])
            z, r = kit.sigmoid(update(both)), kit.sigmoid(reset(both))
            state = (1 - z) * state + z * kit.tanh(candidate(kit.concat([x[:, step], r * state])))
        return head(state)

    return kit.module(forward, *(kit.linear(256, 128) for _ in range(3)), kit.linear(128, 10))


def sparse_embedding(kit):
    return chain(kit, kit.embedding(1_000_000, 64, sparse=True), lambda x: x.mean(1), kit.linear(64, 10))


WORKLOADS = {
    "mlp": Workload(mlp, 64, (784,), 10, "adam"),
    "lenet": Workload(lenet, 64, (1, 28, 28), 10, "adam"),
    "resnet26": Workload(lambda kit: residual_network(kit, [2, 2, 2, 2]), 8, (3, 112, 112), 100, "momentum"),
    "se_resnext26": Workload(lambda kit: residual_network(kit, [2, 2, 2, 2], 32), 8, (3, 112, 112), 100, "momentum"),
    "mobilenet": Workload(mobilenet, 16, (3, 112, 112), 100, "momentum"),
    "transformer": Workload(transformer, 16, (64,), 10, "adam", 5000),
    "lstm": Workload(lstm, 32, (50, 128), 10, "adam"),
    "cell_loop": Workload(cell_loop, 32, (40, 128), 10, "adam"),
    "sparse_embedding": Workload(sparse_embedding, 512, (20,), 10, "sgd", 1_000_000),
    "resnet50": Workload(lambda kit: residual_network(kit, [3, 4, 6, 3]), 8, (3, 224, 224), 100, "momentum"),
}
RATE = 1e-4
#: For every engine: all the cores that the process may run on.
SERVING_THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


class Weights:
    """The same first values in every framework, drawn in the order in which the layers are made."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def __call__(self, *shape, fan_in):
        return self.rng.standard_normal(shape, "float32") * np.float32(fan_in**-0.5)

    def lstm(self, inputs, hidden):
        return [self(4 * hidden, size, fan_in=size) for size in (inputs, hidden)]
