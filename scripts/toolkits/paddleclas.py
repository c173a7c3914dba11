"""PaddleClas's models, on pictures of noise around a colour."""

import functools
import os

import numpy as np
from PIL import Image

from scripts.toolkits.jobs import Job

CLASSES, SIDE = 6, 64
#: The toolkit's config, and what overrides it. ResNet's has mixup. Swin's has mixup, cutmix and AMP at level O2.
MODELS = {
    "ResNet": ("ResNet/ResNet18_vd.yaml", {"EMA.decay": 0.5}),
    "PP-LCNet": ("PPLCNet/PPLCNet_x0_25.yaml", {"AMP.use_amp": True, "Optimizer.lr.warmup_epoch": 0}),
    "Swin": (
        "SwinTransformer/SwinTransformer_tiny_patch4_window7_224.yaml",
        {"Arch.img_size": SIDE, "Arch.mlp_ratio": 1, "Optimizer.lr.warmup_epoch": 0},
    ),
}


def write_data(folder, toolkit):
    generator = np.random.default_rng(0)
    colours = generator.integers(0, 150, (CLASSES, 3), "uint8")
    for part, count in {"train": 20, "val": 4}.items():
        (folder / part).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            picture = colours[number % CLASSES] + generator.integers(0, 100, (8, 10, 3), "uint8")
            Image.fromarray(picture).resize((SIDE + 16, SIDE)).save(folder / part / f"{number}.jpg")
        lines = [f"{part}/{number}.jpg {number % CLASSES}\n" for number in range(count)]
        (folder / f"{part}.txt").write_text("".join(lines))
    (folder / "names.txt").write_text("".join(f"{number} colour{number}\n" for number in range(CLASSES)))
    # The inference script imports the checkout as the package `paddleclas`.
    (folder / "paddleclas").unlink(missing_ok=True)
    (folder / "paddleclas").symlink_to(toolkit)


def options(overrides):
    return [word for key, value in overrides.items() for word in ("-o", f"{key}={value}")]


def small(data):
    """What makes any of the ImageNet configs small."""
    overrides = {
        "Global.device": "cpu",
        "Global.seed": 0,
        "Global.epochs": 1,
        "Global.save_interval": 0,
        "Global.print_batch_step": 1,
        "Global.output_dir": "{out}/trained",
        "Global.save_inference_dir": "{out}/exported",
        "Global.image_shape": [3, SIDE, SIDE],
        "Arch.class_num": CLASSES,
        "Optimizer.lr.learning_rate": 1e-4,
        "DataLoader.Train.dataset.transform_ops.1.RandCropImage.size": SIDE,
        "DataLoader.Eval.dataset.transform_ops.1.ResizeImage.resize_short": SIDE,
        "DataLoader.Eval.dataset.transform_ops.2.CropImage.size": SIDE,
    }
    for loader, part in {"Train": "train", "Eval": "val"}.items():
        overrides |= {
            f"DataLoader.{loader}.dataset.image_root": data,
            f"DataLoader.{loader}.dataset.cls_label_path": data / f"{part}.txt",
            f"DataLoader.{loader}.sampler.batch_size": 4,
            f"DataLoader.{loader}.loader.num_workers": 0,
        }
    return overrides


def jobs(root, work):
    toolkit, data = root / "PaddleClas", work / "paddleclas-data"
    serving = {
        "Global.inference_model_dir": "{out}/exported",
        "Global.infer_imgs": data / "val",
        "Global.use_gpu": False,
        "Global.cpu_num_threads": 1,
        "PreProcess.transform_ops.0.ResizeImage.resize_short": SIDE,
        "PreProcess.transform_ops.1.CropImage.size": SIDE,
        "PostProcess.Topk.class_id_map_file": data / "names.txt",
        "PostProcess.SavePreLabel.save_dir": "{out}/predicted",
    }
    predict = ["deploy/python/predict_cls.py", "-c", "deploy/configs/inference_cls.yaml", *options(serving)]
    trained = options({"Global.pretrained_model": "{out}/trained/latest"})
    for model, (base, overrides) in MODELS.items():
        config = ["-c", f"ppcls/configs/ImageNet/{base}", *options(small(data) | overrides)]
        train = ["tools/train.py", *config]
        commands = {
            "train": [*train, *options({"DataLoader.Train.loader.num_workers": 2})],
            "evaluate": ["tools/eval.py", *config, *trained],
            "resume": [*train, *options({"Global.checkpoints": "{out}/trained/latest", "Global.epochs": 2})],
            "export": ["tools/export_model.py", *config, *trained],
            "predict": predict,
        }
        yield Job(
            model,
            toolkit,
            commands,
            functools.partial(write_data, data, toolkit),
            # Paddle's CPU build turns AMP off, so only float32 can be compared with it.
            losses_command=[*train, *options({"AMP.use_amp": False})],
            success_marks={"resume": "[Epoch 2/2][Avg]", "predict": "3.jpg:\tclass id"},
            unseen=[[3, 3, SIDE, SIDE]],
            environment={"PYTHONPATH": os.pathsep.join([str(data), str(toolkit), os.environ.get("PYTHONPATH", "")])},
        )
