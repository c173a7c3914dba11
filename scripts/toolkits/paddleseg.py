"""PaddleSeg's models, on pictures of coloured boxes."""

import functools
import os

import numpy as np
import yaml
from PIL import Image

from scripts.toolkits.jobs import Job

CLASSES, SIDE, STEPS = 3, 64, 6
OHEM = {"type": "OhemCrossEntropyLoss", "min_kept": 1000}
WARM_UP = {"learning_rate": 1e-4, "warmup_iters": 2}
#: STDC's first weights are about 1e-3, before batch norms, so at any rate training magnifies rounding past the
#: tolerance within five steps. Its losses are compared from the weights that Paddle's own training has left.
STARTS = {"PP-LiteSeg": ["--opts", f"model.pretrained={{out}}/../paddle/iter_{STEPS}/model.pdparams"]}

#: The toolkit's config, what overrides it, and more options for training. Each backbone is the smallest of its kind.
MODELS = {
    "PP-LiteSeg": (
        "pp_liteseg/pp_liteseg_stdc1_cityscapes_1024x512_scale0.5_160k.yml",
        {"loss": {"types": [OHEM] * 3}, "lr_scheduler": WARM_UP},
        [],
    ),
    "DeepLabV3+": (
        "deeplabv3p/deeplabv3p_resnet50_os8_cityscapes_1024x512_80k.yml",
        {"model": {"backbone": {"type": "ResNet18_vd"}}},
        [],
    ),
    "OCRNet": (
        "ocrnet/ocrnet_hrnetw18_cityscapes_1024x512_160k.yml",
        {"model": {"backbone": {"type": "HRNet_W18_Small_V1"}, "ocr_mid_channels": 64, "ocr_key_channels": 32}},
        [],
    ),
    "SegFormer": ("segformer/segformer_b0_cityscapes_1024x512_160k.yml", {}, ["--use_ema"]),
}


def write_data(folder):
    generator, counts = np.random.default_rng(0), {"train": 12, "val": 2}
    for part, count in counts.items():
        (folder / part).mkdir(parents=True, exist_ok=True)
        (folder / "labels").mkdir(exist_ok=True)
        for number in range(count):
            label = np.zeros((SIDE, SIDE + 16), "uint8")
            for kind in range(1, CLASSES):
                top, left = generator.integers(0, SIDE // 2, 2)
                label[top : top + SIDE // 2, left : left + SIDE // 2] = kind
            picture = np.eye(3, dtype="uint8")[label] * 150 + generator.integers(0, 100, (*label.shape, 3), "uint8")
            Image.fromarray(picture).save(folder / part / f"{number}.png")
            Image.fromarray(label).save(folder / "labels" / f"{part}{number}.png")
        lines = [f"{part}/{number}.png labels/{part}{number}.png\n" for number in range(count)]
        (folder / f"{part}.txt").write_text("".join(lines))


def write_config(file, base, overrides, data):
    def dataset(part, *transforms):
        place = {"dataset_root": str(data), f"{part}_path": str(data / f"{part}.txt")}
        kind = {"type": "Dataset", "num_classes": CLASSES, "mode": part}
        return kind | place | {"transforms": [*transforms, {"type": "Normalize"}]}

    model = overrides.get("model", {})
    config = {
        "_base_": str(base),
        "batch_size": 4,
        "iters": STEPS,
        "lr_scheduler": {"learning_rate": 1e-4},
        "train_dataset": dataset(
            "train",
            {"type": "ResizeStepScaling"},
            {"type": "RandomPaddingCrop", "crop_size": [SIDE, SIDE]},
            {"type": "RandomHorizontalFlip"},
        ),
        "val_dataset": dataset("val"),
        **overrides,
        "model": model | {"num_classes": CLASSES, "backbone": model.get("backbone", {}) | {"pretrained": None}},
    }
    write_data(data)
    file.write_text(yaml.safe_dump(config))


def jobs(root, work):
    toolkit, data = root / "PaddleSeg", work / "paddleseg-data"
    paths = os.pathsep.join([str(toolkit), os.environ.get("PYTHONPATH", "")])
    for model, (base, overrides, options) in MODELS.items():
        file = data / f"{model}.yml"
        config, device = ["--config", file], ["--device", "cpu"]
        train = ["tools/train.py", *config, *device, *options, "--seed", 0, "--log_iters", 1, "--save_dir", "{out}"]
        weights = ["--model_path", f"{{out}}/iter_{STEPS}/model.pdparams"]
        commands = {
            "train": [*train, "--num_workers", 2],
            "evaluate": ["tools/val.py", *config, *device, *weights],
            "resume": [*train, "--do_eval", "--resume_model", f"{{out}}/iter_{STEPS}", "--iters", STEPS + 2],
            # Scores, since classes alone would hide most of a difference from eager.
            "export": ["tools/export.py", *config, *weights, "--output_op", "softmax", "--save_dir", "{out}/exported"],
            "predict": [
                *("deploy/python/infer.py", "--config", "{out}/exported/deploy.yaml", "--image_path", data / "val"),
                *("--device", "cpu", "--cpu_threads", 1, "--with_argmax", "--save_dir", "{out}/predicted"),
            ],
        }
        yield Job(
            model,
            toolkit,
            commands,
            functools.partial(write_config, file, toolkit / "configs" / base, overrides, data),
            losses_command=[*train, *STARTS.get(model, ())],
            success_marks={"resume": f"iter: {STEPS + 2}/", "predict": "Finish"},
            unseen=[[2, 3, 96, 160]],
            environment={"PYTHONPATH": paths, "SEG_HOME": str(data / "home")},
        )
