"""PaddleNLP 2.8.1. It is a library with no tools of its own, so the scripts in `nlp/` are what its users write.

It needs `huggingface_hub==0.25.2` and `datasets==3.6.0`, since it imports names that later releases lack.
"""

import functools
import random
import string
from pathlib import Path

from scripts.toolkits.jobs import STEPS, Job

SCRIPTS = Path(__file__).parent / "nlp"
WORDS = [first + second for first in "bcdfg" for second in string.ascii_lowercase[:11]]


def write_data(folder):
    """Sentences whose label says which half of the vocabulary most of their words come from."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]) + "\n")
    generator = random.Random(0)
    for name, count in (("train", 96), ("dev", 12)):
        labels = [generator.randrange(2) for _ in range(count)]
        texts = [generator.choices(WORDS[label * 25 :][:30], k=generator.randint(4, 12)) for label in labels]
        lines = [f"{' '.join(text)}\t{label}\n" for text, label in zip(texts, labels, strict=True)]
        (folder / f"{name}.tsv").write_text("".join(lines))


def jobs(root, work):
    data = work / "paddlenlp-data"
    environment = {
        "PPNLP_HOME": str(data / "home"),
        "HF_HOME": str(data / "home"),
        "HF_HUB_OFFLINE": "1",
    }
    job = functools.partial(Job, folder=work, prepare=lambda: write_data(data), environment=environment)
    ids = [[2, 7, 31, 9, 44, 12, 58, 20, 6, 17, 40, 23, 11, 50, 8, 35, 3]] * 3

    def tuning(title, name):
        options = ["--output_dir", "{out}", "--device", "cpu", "--report_to", "none", "--disable_tqdm", "true"]
        options += ["--per_device_train_batch_size", "8", "--learning_rate", "1e-3", "--weight_decay", "0.01"]
        # One epoch, since Trainer does not restore the order of a later one.
        options += ["--num_train_epochs", "1", "--warmup_steps", "2", "--logging_steps", "1", "--save_steps", "8"]
        commands = {
            step: [SCRIPTS / "fine_tune.py", "--model", name, "--step", step, "--data", data, *options]
            for step in STEPS
        }
        losses_command = commands["train"]
        for step in ("train", "resume"):  # alike, since the workers' seed is drawn before the order of the batches
            commands[step] = [*commands[step], "--dataloader_num_workers", "2"]
        return job(title, commands=commands, losses_command=losses_command, unseen=[{"value": ids}])

    def generating(title, name):
        return job(title, commands={"generate": [SCRIPTS / "generate.py", name, "{out}"]})

    return [
        tuning("BERT", "bert"),
        tuning("ERNIE", "ernie"),
        tuning("Llama with LoRA", "llama"),
        generating("GPT-2", "gpt"),
        generating("Llama", "llama"),
    ]
