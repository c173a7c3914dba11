"""One step of fine-tuning under Trainer: BERT or ERNIE to classify, or Llama with LoRA to go on with a text."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import paddle
import tiny_models
from paddlenlp import transformers
from paddlenlp.data import DataCollatorForSeq2Seq, DataCollatorWithPadding
from paddlenlp.datasets import load_dataset
from paddlenlp.peft import LoRAConfig, LoRAModel
from paddlenlp.trainer import PdArgumentParser, Trainer, TrainingArguments, get_last_checkpoint


@dataclasses.dataclass
class Task:
    model: str
    step: str
    data: str


task, arguments = PdArgumentParser([Task, TrainingArguments]).parse_args_into_dataclasses()
out, is_lora = Path(arguments.output_dir), task.model == "llama"
tokenizer = (transformers.ErnieTokenizer if task.model == "ernie" else transformers.BertTokenizer)(
    f"{task.data}/vocab.txt"
)


def read(part):
    for line in Path(task.data, f"{part}.tsv").read_text().splitlines():
        yield dict(zip(("text", "label"), line.split("\t"), strict=True))


def encoded(example):
    features = tokenizer(example["text"])
    if is_lora:
        return {"input_ids": features["input_ids"][:-1], "labels": features["input_ids"][1:]}
    return {**features, "labels": int(example["label"])}


def accuracy(found):
    counted = found.label_ids != -100
    return {"accuracy": float((found.predictions.argmax(-1) == found.label_ids)[counted].mean())}


def new_model():
    model = tiny_models.build(task.model)
    if is_lora:
        config = LoRAConfig(
            target_modules=[".*q_proj.*", ".*v_proj.*", ".*up_proj.*"], r=4, lora_alpha=8, dtype="float32"
        )
        # A LoRAModel does not load its own state_dict, so the probe cannot give both sides the same weights.
        model = tiny_models.filled(LoRAModel(model, config), "lora_A")
        model.mark_only_lora_as_trainable()
    return model


def trained_model():
    if is_lora:
        return LoRAModel.from_pretrained(tiny_models.build(task.model), str(out))
    return transformers.AutoModelForSequenceClassification.from_pretrained(str(out))


def trainer_of(model):
    train, dev = (load_dataset(read, lazy=False, part=part) for part in ("train", "dev"))
    # Real Paddle crashes if a worker makes tensors.
    collator = (DataCollatorForSeq2Seq if is_lora else DataCollatorWithPadding)(tokenizer, return_tensors="np")
    data = {"data_collator": collator, "train_dataset": train.map(encoded), "eval_dataset": dev.map(encoded)}
    return Trainer(model, args=arguments, tokenizer=tokenizer, compute_metrics=accuracy, **data)


def train():
    trainer = trainer_of(new_model())
    trainer.train()
    trainer.save_model()
    trainer.save_state()


def evaluate():
    print(trainer_of(trained_model()).evaluate())


def resume():
    """The steps after the checkpoint must repeat those of the first run, dropout included."""
    first = json.loads((out / "trainer_state.json").read_text())["log_history"]
    trainer = trainer_of(new_model())
    trainer.train(resume_from_checkpoint=get_last_checkpoint(out))
    losses = [[each["loss"] for each in log if "loss" in each] for log in (first, trainer.state.log_history)]
    print("first run, resumed run:", *losses, sep="\n")
    assert len(losses[0]) == len(losses[1])
    if paddle.__name__ == "dualmode":  # Paddle 2.6's random state does not survive pickling, so its dropout differs
        np.testing.assert_allclose(*losses, rtol=1e-4)


def export():
    model = trained_model()
    specs = [paddle.static.InputSpec([None, None], "int64", "input_ids")]
    transformers.export_model(model.model if is_lora else model, specs, str(out / "exported"))


def predict():
    ids = tokenizer([each["text"] for each in read("dev")], padding=True, return_tensors="np")["input_ids"]
    config = paddle.inference.Config(*(str(out / "exported" / f"model.{end}") for end in ("pdmodel", "pdiparams")))
    predictor = paddle.inference.create_predictor(config)
    predictor.get_input_handle("input_ids").copy_from_cpu(ids)
    predictor.run()
    served = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
    model = trained_model()
    model.eval()
    np.testing.assert_allclose(served, paddle.utils.flatten(model(input_ids=paddle.to_tensor(ids)))[0], atol=1e-4)


{step.__name__: step for step in (train, evaluate, resume, export, predict)}[task.step]()
