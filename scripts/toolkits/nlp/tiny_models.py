"""PaddleNLP's models at a small size, with weights from NumPy so that both sides have the same."""

import numpy as np
from paddlenlp import transformers

SIZES = {"vocab_size": 60, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
TOKENS = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, "max_position_embeddings": 64}
CLASSES = {
    "bert": transformers.BertForSequenceClassification,
    "ernie": transformers.ErnieForSequenceClassification,
    "gpt": transformers.GPTForCausalLM,
    "llama": transformers.LlamaForCausalLM,
}


def filled(model, suffix):
    generator = np.random.RandomState(0)
    for key, weight in sorted(model.state_dict().items()):
        if weight.ndim == 2 and key.endswith(suffix):
            weight.set_value(generator.normal(0, 0.2, weight.shape).astype("float32"))
    return model


def build(name):
    return filled(CLASSES[name](CLASSES[name].config_class(**SIZES, **TOKENS)), "weight")
