"""Give the saved digit model a new job, telling odd from even, with its first convolution frozen.

python fine_tune.py PREFIX [epochs]      (after train.py PREFIX)
"""

import sys

import numpy as np
from digits import load_digits
from tqdm import tqdm

import dualmode as paddle
from dualmode import nn

BATCH = 50


class OddOrEven(nn.Layer):
    def __init__(self, digits):
        super().__init__()
        self.digits, self.head = digits, nn.Linear(512, 2)

    def forward(self, image):
        return self.head(self.digits.fetch("8", image))  # the original model's Flatten, before its own head


def main(prefix, epochs=2):
    (images, labels), (unseen, answers) = load_digits()
    paddle.seed(0)
    net = OddOrEven(paddle.jit.load(prefix))
    net.train()
    net.digits[0].weight.trainable = net.digits[0].bias.trainable = False
    net.digits[1].eval()  # its BatchNorm keeps the statistics that it has
    frozen = net.digits[0].weight.numpy()

    optimizer = paddle.optimizer.Adam(0.002, parameters=net.parameters())
    for batch in tqdm(np.tile(np.arange(len(images)), epochs).reshape(-1, BATCH), desc="fine-tuning", unit="step"):
        nn.functional.cross_entropy(net(images[batch]), paddle.to_tensor(labels[batch] % 2)).backward()
        optimizer.step()
        optimizer.clear_grad()

    paddle.jit.save(net, f"{prefix}_parity", [paddle.static.InputSpec([None, 1, 28, 28])], metadata=["even", "odd"])
    model = paddle.jit.load(f"{prefix}_parity")
    accuracy = (model(unseen).argmax(1).numpy() == answers % 2).mean()
    print(f"{' or '.join(model.metadata)}: {accuracy:.1%} right on {len(answers)} unseen digits")
    if accuracy < 0.95 or not np.array_equal(frozen, model.digits[0].weight.numpy()):
        raise SystemExit("The model should score at least 95%, with its frozen weights unchanged.")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
