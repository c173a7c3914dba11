"""The models on PyTorch, and exported from there for ONNX Runtime."""

import functools
import io

import torch
from models import RATE, Weights
from torch import nn
from torch.nn import functional as F


class Module(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, parts
        self.owned = nn.ModuleList(part for part in parts if isinstance(part, nn.Module))

    def forward(self, x):
        return self.function(self.parts, x)


def filled(layer, *arrays):
    with torch.no_grad():
        for number, parameter in enumerate(layer.parameters()):
            parameter.copy_(torch.from_numpy(arrays[number])) if number < len(arrays) else parameter.zero_()
    return layer


class Kit:
    module, batch_norm, layer_norm, max_pool = Module, nn.BatchNorm2d, nn.LayerNorm, nn.MaxPool2d

    def __init__(self, dropout):
        self.draw, self.dropout = Weights(), functools.partial(nn.Dropout, dropout)
        self.relu, self.gelu, self.sigmoid, self.tanh, self.permute = F.relu, F.gelu, F.sigmoid, F.tanh, torch.permute
        self.softmax, self.image, self.flatten = lambda x: x.softmax(-1), lambda x: x, lambda x: x.flatten(1)
        self.global_pool, self.per_channel = lambda x: x.mean((2, 3)), lambda x: x[:, :, None, None]
        self.concat = lambda items: torch.cat(items, 1)

    def linear(self, inputs, outputs):
        return filled(nn.Linear(inputs, outputs), self.draw(inputs, outputs, fan_in=inputs).T)

    def conv(self, inputs, outputs, size, stride=1, groups=1, bias=False):
        weight = self.draw(outputs, inputs // groups, size, size, fan_in=inputs // groups * size**2)
        return filled(nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=bias), weight)

    def embedding(self, rows, width, sparse=False):
        return filled(nn.Embedding(rows, width, sparse=sparse), self.draw(rows, width, fan_in=1))

    def lstm(self, inputs, hidden):
        layer = filled(nn.LSTM(inputs, hidden, batch_first=True), *self.draw.lstm(inputs, hidden))
        return Module(lambda parts, x: parts[0](x)[0], layer)


def eager(workload, dropout, compiles=False):
    net = workload.build(Kit(dropout))
    kind = torch.optim.Adam if workload.optimizer == "adam" else torch.optim.SGD
    optimizer = kind(net.parameters(), RATE, **({"momentum": 0.9} if workload.optimizer == "momentum" else {}))
    net = torch.compile(net) if compiles else net

    def step(x, y):
        loss = F.cross_entropy(net(torch.from_numpy(x)), torch.from_numpy(y))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


def onnx_file(workload):
    file, example = io.BytesIO(), torch.from_numpy(workload.data(0, 2)[0])
    net = workload.build(Kit(0.0)).eval()
    torch.onnx.export(net, (example,), file, input_names=["x"], dynamic_axes={"x": {0: "batch"}}, dynamo=False)
    return file.getvalue()
