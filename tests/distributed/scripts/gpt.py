"""A small GPT, built from plain layers or from fleet's, and its data."""

import numpy as np

import dualmode as paddle
from dualmode import nn
from dualmode.distributed.fleet import meta_parallel
from dualmode.nn import functional as F

WORDS, WIDTH, HEADS, LENGTH, BATCH, STEPS = 64, 32, 4, 8, 8, 20


class Embedder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.places = meta_parallel.VocabParallelEmbedding(WORDS, WIDTH), nn.Embedding(LENGTH, WIDTH)

    def forward(self, ids):
        return self.words(ids) + self.places(paddle.arange(LENGTH))


class Block(nn.Layer):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.norm1, self.norm2, self.dropout = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH), nn.Dropout(dropout)
        self.qkv = meta_parallel.ColumnParallelLinear(WIDTH, 3 * WIDTH, gather_output=False)
        self.mix = meta_parallel.RowParallelLinear(WIDTH, WIDTH, input_is_parallel=True)
        self.widen = meta_parallel.ColumnParallelLinear(WIDTH, 4 * WIDTH, has_bias=True, gather_output=False)
        self.narrow = meta_parallel.RowParallelLinear(4 * WIDTH, WIDTH, input_is_parallel=True)

    def forward(self, x):
        q, k, v = self.qkv(self.norm1(x)).reshape([0, 0, HEADS, -1]).split(3, -1)
        x = x + self.dropout(self.mix(F.scaled_dot_product_attention(q, k, v, is_causal=True).flatten(2)))
        return x + self.narrow(F.gelu(self.widen(self.norm2(x))))


def scores_of(embedder, x):
    return paddle.matmul(x, embedder.words.weight, transpose_y=True)


class GPT(nn.Layer):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.embedder, self.blocks = Embedder(), nn.Sequential(Block(dropout), Block(dropout))

    def forward(self, ids):
        return scores_of(self.embedder, self.blocks(self.embedder(ids)))


def loss_of(scores, labels):
    return meta_parallel.ParallelCrossEntropy()(scores, labels).mean()


def fresh(build=GPT):
    """The same weights and names every time."""
    paddle.seed(0)
    with paddle.utils.unique_name.guard():
        return build()


def optimizer_for(net):
    return paddle.optimizer.AdamW(3e-3, parameters=net.parameters(), grad_clip=nn.ClipGradByGlobalNorm(1.0))


def batch(step, rows=slice(None)):
    ids = (np.random.default_rng(step).integers(0, WORDS, (BATCH, 1)) + 3 * np.arange(LENGTH + 1)) % WORDS
    return [paddle.to_tensor(each) for each in (ids[rows, :-1], ids[rows, 1:])]


def train(net, optimizer, steps=range(STEPS), batches=batch):
    losses = []
    for step in steps:
        ids, labels = batches(step)
        loss = loss_of(net(ids), labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(float(loss))
    return losses


def weights_of(net):
    return np.concatenate([each.numpy().ravel() for each in net.parameters()])


def on_one_device(build=GPT):
    net = fresh(build)
    return train(net, optimizer_for(net)), weights_of(net)
