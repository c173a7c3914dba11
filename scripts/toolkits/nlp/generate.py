"""Generate text by each method: `generate.py MODEL OUT`.

Real Paddle writes its tokens to `OUT/../paddle`. Those of the deterministic methods must be the same on dualmode.
"""

import json
import sys
from pathlib import Path

import numpy as np
import paddle
import tiny_models

BEAMS = {"decode_strategy": "beam_search", "num_beams": 4}
DETERMINISTIC = {
    "greedy": {},
    "greedy without a cache": {"use_cache": False},
    "greedy with penalties": {"repetition_penalty": 1.5, "min_new_tokens": 4, "no_repeat_ngram_size": 2},
    "sampling from the best one": {"decode_strategy": "sampling", "top_k": 1, "temperature": 0.7},
    "sampling from a tiny nucleus": {"decode_strategy": "sampling", "top_k": 0, "top_p": 1e-3},
    "beams": {**BEAMS, "num_return_sequences": 2, "length_penalty": 0.6},
    "groups of beams": {**BEAMS, "num_beam_groups": 2, "diversity_rate": 0.5},
}
PROMPTS = [[2, 11, 37, 8, 52], [0, 0, 2, 45, 19]]

name, out = sys.argv[1], Path(sys.argv[2])
model = tiny_models.build(name)
model.eval()


def generated(**settings):
    settings = {"decode_strategy": "greedy_search", "max_new_tokens": 10, **settings}
    ids = paddle.to_tensor(PROMPTS)
    return [each.tolist() for each in model.generate(ids, attention_mask=(ids != 0).astype("int64"), **settings)]


def sampled(seed):
    paddle.seed(seed)
    return generated(decode_strategy="sampling", top_k=20, top_p=0.9, num_return_sequences=2)[0]


assert sampled(1) == sampled(1) != sampled(2)
found = {method: generated(**settings) for method, settings in DETERMINISTIC.items()}
(out / "tokens.json").write_text(json.dumps(found))
for method, (tokens, scores) in json.loads((out.parent / "paddle" / "tokens.json").read_text()).items():
    print(method, tokens)
    np.testing.assert_equal(found[method][0], tokens, err_msg=method)
    np.testing.assert_allclose(found[method][1], scores, atol=1e-4, err_msg=method)
