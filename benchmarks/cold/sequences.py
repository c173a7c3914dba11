"""Models of text and other sequences, whose lengths change from step to step or which loop in Python."""

import numpy as np
from seeded import initial_value, seed_weights, uniform

VOCABULARY = 2000


def transformer_lengths(paddle, rng, steps=60):
    nn, width, batch = paddle.nn, 256, 8

    class Tagger(nn.Layer):
        def __init__(self):
            super().__init__()
            self.words, self.positions = nn.Embedding(VOCABULARY, width), nn.Embedding(128, width)
            # Dropout is off because its masks differ between the frameworks.
            self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(width, 4, 4 * width, dropout=0.0), 3)
            self.head = nn.Linear(width, VOCABULARY)

        def forward(self, tokens):
            return self.head(self.encoder(self.words(tokens) + self.positions(paddle.arange(tokens.shape[1]))))

    model = seed_weights(Tagger(), rng)
    optimizer = paddle.optimizer.AdamW(1e-4, parameters=model.parameters())
    losses = []
    for length in rng.permutation(np.arange(10, 70))[:steps]:
        tokens = paddle.to_tensor(rng.zipf(1.3, (batch, length)) % VOCABULARY)
        loss = nn.functional.cross_entropy(model(tokens), tokens)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss.item())
    return {"first and last loss": [losses[0], losses[-1]]}


def decoding(paddle, rng, steps=100):
    nn, width, heads = paddle.nn, 128, 4

    class Block(nn.Layer):
        def __init__(self):
            super().__init__()
            self.attention_norm, self.attention = nn.LayerNorm(width), nn.MultiHeadAttention(width, heads)
            self.feed_forward = nn.Sequential(
                nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
            )

        def forward(self, x, cache):
            normed = self.attention_norm(x)
            attended, cache = self.attention(normed, normed, normed, cache=cache)
            x = x + attended
            return x + self.feed_forward(x), cache

    class Decoder(nn.Layer):
        def __init__(self):
            super().__init__()
            self.words, self.positions = nn.Embedding(VOCABULARY, width), nn.Embedding(steps, width)
            self.blocks = nn.LayerList([Block() for _ in range(4)])
            self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, VOCABULARY))

        def forward(self, token, position, caches):
            x = self.words(token) + self.positions(position)
            for number, block in enumerate(self.blocks):
                x, caches[number] = block(x, caches[number])
            return self.head(x[:, -1])

    model = seed_weights(Decoder(), rng)
    model.eval()
    token, tokens = paddle.to_tensor([[1]]), []
    with paddle.no_grad():
        caches = [block.attention.gen_cache(model.words(token)) for block in model.blocks]
        for position in range(steps):
            scores = model(token, paddle.to_tensor([[position]]), caches)
            token = scores.argmax(axis=-1, keepdim=True)
            tokens.append(token.item())
    return {"sum of tokens": [sum(tokens)], "last score": [scores.max().item()]}


def static_lstm(paddle, rng, steps=40):
    nn, width, batch = paddle.nn, 128, 16
    paddle.enable_static()
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup):
        tokens = paddle.static.data("tokens", [None, None], "int64")
        labels = paddle.static.data("labels", [None, 1], "int64")
        words, lstm, head = nn.Embedding(VOCABULARY, width), nn.LSTM(width, width), nn.Linear(width, 4)
        states, _ = lstm(words(tokens))
        loss = nn.functional.cross_entropy(head(states.mean(axis=1)), labels)
        paddle.optimizer.Adam(1e-3).minimize(loss)
    executor = paddle.static.Executor(paddle.CPUPlace())
    executor.run(startup)
    # Named one by one because, in a Program, Paddle lists the LSTM's empty dropout state among its parameters.
    recurrent = [lstm.weight_ih_l0, lstm.weight_hh_l0, lstm.bias_ih_l0, lstm.bias_hh_l0]
    for parameter in [words.weight, *recurrent, head.weight]:
        value = initial_value(rng, list(parameter.shape))
        paddle.static.global_scope().find_var(parameter.name).get_tensor().set(value, paddle.CPUPlace())
    losses = []
    for length in rng.integers(10, 100, steps):
        topics = rng.integers(0, 4, (batch, 1))
        feed = {"tokens": (rng.zipf(1.3, (batch, length)) + 100 * topics) % VOCABULARY, "labels": topics}
        losses.append(executor.run(main, feed=feed, fetch_list=[loss])[0].item())
    return {"first and last loss": [losses[0], losses[-1]]}


def gru_loop(paddle, rng, steps=20):
    nn, features, width, batch, length = paddle.nn, 32, 64, 16, 200
    cell, head = seed_weights(nn.GRUCell(features, width), rng), seed_weights(nn.Linear(width, 1), rng)
    optimizer = paddle.optimizer.Adam(1e-3, parameters=cell.parameters() + head.parameters())
    losses = []
    for _ in range(steps):
        series = paddle.to_tensor(uniform(rng, batch, length, features))
        state, outputs = paddle.zeros([batch, width]), []
        for moment in range(length):
            output, state = cell(series[:, moment], state)
            outputs.append(output)
        loss = nn.functional.mse_loss(head(paddle.stack(outputs, axis=1)), series[:, :, :1])
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss.item())
    return {"first and last loss": [losses[0], losses[-1]]}
