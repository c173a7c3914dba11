"""PaddleDetection: seven detectors on a few drawn shapes in COCO's format.

Its tools import imgaug, which needs NumPy 1. With NumPy 2, install the fork `imaug` in its place.
"""

import functools
import json
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from scripts.toolkits.jobs import Job

SIDE, IMAGES, BATCH = 64, 10, 2
CLASSES = ("box", "wedge", "kite")


def outline(label, x, y, width, height):
    corners = {
        "box": [(0, 0), (1, 0), (1, 1), (0, 1)],
        "wedge": [(0, 1), (0.5, 0), (1, 1)],
        "kite": [(0.5, 0), (1, 0.5), (0.5, 1), (0, 0.5)],
    }
    return [(x + across * width, y + down * height) for across, down in corners[label]]


def write_data(folder):
    generator, images, annotations = np.random.default_rng(0), [], []
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for number in range(1, IMAGES + 1):
        image = Image.fromarray(generator.integers(0, 96, (80, 96, 3), np.uint8))
        for _ in range(2):
            label, box = int(generator.integers(3)), generator.uniform([2, 2, 28, 28], [40, 28, 52, 48]).tolist()
            points = outline(CLASSES[label], *box)
            ImageDraw.Draw(image).polygon(points, fill=tuple(generator.integers(128, 256, 3).tolist()))
            shape = {"bbox": box, "area": box[2] * box[3], "segmentation": [np.ravel(points).tolist()], "iscrowd": 0}
            annotations.append({"id": len(annotations) + 1, "image_id": number, "category_id": label + 1, **shape})
        image.save(folder / "images" / f"{number}.jpg")
        images.append({"id": number, "file_name": f"{number}.jpg", "height": image.height, "width": image.width})
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)]
    for name, count in (("train", IMAGES), ("val", 2)):
        listed = {"images": images[:count], "annotations": annotations[: 2 * count], "categories": categories}
        (folder / f"{name}.json").write_text(json.dumps({"info": {}, **listed}))


class Model(NamedTuple):
    config: str
    overrides: dict
    #: What the exported model reads beside the image.
    inputs: tuple = ("im_shape", "scale_factor")
    #: Whether the exported model takes images of any size. If not, only the batch size is unseen.
    is_open: bool = False
    #: The batch size of the other inputs, which PicoDet's config fixes.
    rows: int = 5


def small_resnet(**more):
    return {"ResNet": {"depth": 18, "freeze_at": -1, "freeze_norm": False}, "FPN": {"out_channel": 32}, **more}


PROPOSALS = {"pre_nms_top_n": 64, "post_nms_top_n": 16}
FEW = {"nms": {"keep_top_k": 10, "score_threshold": 0.001}}
RCNN = small_resnet(
    RPNHead={"train_proposal": PROPOSALS, "test_proposal": PROPOSALS},
    BBoxAssigner={"batch_size_per_im": 16},
    TwoFCHead={"out_channel": 64},
    BBoxPostProcess=FEW,
)
MODELS = {
    "PP-YOLOE": Model(
        "ppyoloe/ppyoloe_plus_crn_s_80e_coco.yml",
        # The first epoch assigns boxes by ATSS, and the resumed one by task alignment.
        {"width_mult": 0.25, "PPYOLOEHead": {"static_assigner_epoch": 1, "static_assigner": {"topk": 4}, **FEW}},
        ("scale_factor",),
    ),
    "PicoDet": Model(
        "picodet/picodet_xs_320_coco_lcnet.yml",
        {"PicoHeadV2": {"static_assigner_epoch": 1, "static_assigner": {"topk": 1}, **FEW}},
        ("scale_factor",),
        rows=1,
    ),
    # From random weights MobileNet's gradient has a norm of 7e4, and a step magnifies rounding a hundredfold.
    "YOLOv3": Model("yolov3/yolov3_r34_270e_coco.yml", {"ResNet": {"depth": 18}, "BBoxPostProcess": FEW}),
    "Faster R-CNN": Model("faster_rcnn/faster_rcnn_r50_fpn_1x_coco.yml", RCNN, is_open=True),
    "Mask R-CNN": Model(
        "mask_rcnn/mask_rcnn_r50_fpn_1x_coco.yml",
        {**RCNN, "MaskFeat": {"num_convs": 1, "out_channel": 16}},
        is_open=True,
    ),
    "RetinaNet": Model(
        "retinanet/retinanet_r50_fpn_1x_coco.yml",
        small_resnet(RetinaHead={"conv_feat": {"feat_in": 32, "feat_out": 32, "num_convs": 1}, **FEW}),
        is_open=True,
    ),
    "RT-DETR": Model(
        "rtdetr/rtdetr_r18vd_6x_coco.yml",
        {
            "hidden_dim": 64,
            "HybridEncoder": {"hidden_dim": 64, "encoder_layer": {"d_model": 64, "dim_feedforward": 64}},
            "RTDETRTransformer": {
                "num_queries": 20,
                "num_decoder_layers": 2,
                "dim_feedforward": 64,
                "num_denoising": 8,
            },
            "DETRPostProcess": {"num_top_queries": 10},
        },
    ),
}


def read_config(file):
    """The plain data in a config and its bases. Tagged objects, which are schedules, are left out."""
    import yaml

    class Loader(yaml.SafeLoader):
        pass

    Loader.add_multi_constructor("", lambda *_: None)
    own = yaml.load(file.read_text(), Loader)
    return functools.reduce(merged, [*(read_config(file.parent / base) for base in own.pop("_BASE_", ())), own])


def merged(base, update):
    if not (isinstance(base, dict) and isinstance(update, dict)):
        return update
    return base | {key: merged(base.get(key), value) for key, value in update.items()}


def small_reader(reader):
    """The config's own transforms, ending in small images. A list cannot be overridden in part."""
    sizes = {"Resize": [SIDE, SIDE], "RandomResize": [[SIDE, SIDE]], "BatchRandomResize": [SIDE]}
    small = {"batch_size": BATCH}
    for stage in {"sample_transforms", "batch_transforms"} & reader.keys():
        small[stage] = [
            {name: options | {"target_size": sizes[name]} if name in sizes else options}
            for step in reader[stage]
            for name, options in step.items()
        ]
    if shape := reader.get("inputs_def", {}).get("image_shape"):
        small["inputs_def"] = {"image_shape": [*shape[:-2], SIDE, SIDE]}
    return small


def prepare(model, checkout, data, file):
    import yaml

    if not (data / "val.json").exists():
        write_data(data)
    base = checkout / "configs" / model.config
    theirs = read_config(base)
    config = {
        "_BASE_": [str(base)],
        "use_gpu": False,
        "pretrain_weights": None,
        "num_classes": len(CLASSES),
        "epoch": 1,
        "snapshot_epoch": 1,
        "log_iter": 1,
        "worker_num": 1,
        "LearningRate": {"base_lr": 1e-5},  # so low that five steps from random weights are not chaotic
        **({"eval_size": [SIDE, SIDE]} if "eval_size" in theirs else {}),
        **{name: small_reader(theirs[name]) for name in ("TrainReader", "EvalReader", "TestReader")},
        "TrainDataset": {"dataset_dir": str(data), "image_dir": "images", "anno_path": "train.json"},
        "EvalDataset": {"dataset_dir": str(data), "image_dir": "images", "anno_path": "val.json"},
        "TestDataset": {"dataset_dir": str(data), "anno_path": "val.json"},
    }
    file.write_text(yaml.safe_dump(merged(config, model.overrides)))


def job(name, model, checkout, data):
    file = data / f"{name.lower().replace(' ', '-')}.yml"
    config, trained = ["-c", file], "weights={out}/model_final.pdparams"
    image = ["--image_file", data / "images" / "1.jpg"]
    commands = {
        "train": ["tools/train.py", *config, "-o", "save_dir={out}"],
        "evaluate": ["tools/eval.py", *config, "--output_eval", "{out}", "-o", trained],
        "resume": ["tools/train.py", *config, "-r", "{out}/model_final", "-o", "save_dir={out}/resumed", "epoch=2"],
        "export": ["tools/export_model.py", *config, "--output_dir", "{out}", "-o", trained],
        "predict": ["deploy/python/infer.py", "--model_dir", f"{{out}}/{file.stem}", *image, "--output_dir", "{out}"],
    }
    size = [96, 160] if model.is_open else [SIDE, SIDE]
    values = {"im_shape": size, "scale_factor": [0.8, 1.25]}
    unseen = [[5, 3, *size], *({"value": [values[each]] * model.rows} for each in model.inputs)]
    preparing = functools.partial(prepare, model, checkout, data, file)
    return Job(name, checkout, commands, preparing, unseen=unseen, success_marks={"resume": "Epoch: [1]"})


def jobs(root, work):
    return [job(name, model, root / "PaddleDetection", work / "paddledet-data") for name, model in MODELS.items()]
