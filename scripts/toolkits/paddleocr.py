"""PaddleOCR 2.10: its checkout, at commit 28657d4, and its wheel, which both Pythons need.

Its crops for detection need NumPy older than 2.4, with Paddle as with dualmode.
"""

import functools
from pathlib import Path

import yaml

import dualmode
from scripts.toolkits.jobs import Job
from scripts.toolkits.ocr import rendering

PROGRAMS = Path(__file__).parent / "ocr"
PUBLISHED = Path(__file__).parents[3] / "shared" / "paddle-files" / "ppocr"
BATCH, STEPS = 4, 5
#: Adam moves each weight by about this, however small its gradient, so a higher rate makes rounding grow quickly.
LEARNING_RATE = 1e-5
SAMPLES = {"det": rendering.detection_sample, "rec": rendering.recognition_sample, "cls": rendering.angle_sample}
WORD_SHAPE = [3, rendering.HEIGHT, rendering.WIDTH]
ENGLISH_CRNN = "rec/multi_language/rec_en_number_lite_train.yml"


def write_config(source, data, batch, rate, transforms, published):
    """The toolkit's config, for one epoch on `data`. `transforms` has new options for some, and None to drop one."""
    config = yaml.safe_load(source.read_text())
    config["Global"].update(use_gpu=False, epoch_num=1, print_batch_step=1, pretrained_model=None)
    config["Global"].update(eval_batch_step=[0, 1000], save_epoch_step=1000)
    if published:
        dualmode.save(dualmode.load(str(PUBLISHED / published / "inference")), str(data / "published.pdparams"))
        config["Global"].update(pretrained_model=str(data / "published"))
    config["Optimizer"]["lr"].update(learning_rate=rate, warmup_epoch=0)
    for section, part in (("Train", "train"), ("Eval", "test")):
        data_set, loader = config[section]["dataset"], config[section]["loader"]
        data_set.update(name="SimpleDataSet", data_dir=str(data), label_file_list=[str(data / f"{part}.txt")])
        loader.update(num_workers=2, batch_size_per_card=min(batch, loader["batch_size_per_card"]), shuffle=False)
        steps = [next(iter(step.items())) for step in data_set["transforms"]]
        data_set["transforms"] = [
            {name: (options or {}) | transforms[name] if name in transforms else options}
            for name, options in steps
            if transforms.get(name, {}) is not None
        ]
    (data / "config.yml").write_text(yaml.safe_dump(config))


def journey(toolkit, work, model, source, kind, transforms, unseen, serving, published=None):
    data = work / "paddleocr-data" / model.replace(" ", "-")

    def prepare():
        rendering.write_data_set(data, SAMPLES[kind], train=BATCH * STEPS, test=2)
        write_config(toolkit / "configs" / source, data, BATCH, LEARNING_RATE, transforms, published)

    def tool(name, *options):
        return [f"tools/{name}.py", "-c", data / "config.yml", "-o", "Global.save_model_dir={out}", *options]

    latest = "Global.checkpoints={out}/latest"
    predict = [f"tools/infer/predict_{kind}.py", "--use_gpu=False", f"--image_dir={data}/test", *serving]
    predict += [f"--{kind}_model_dir={{out}}/exported", "--draw_img_save_dir={out}", "--save_log_path={out}"]
    commands = {
        "train": tool("train"),
        "evaluate": tool("eval", latest),
        "resume": tool("train", latest, "Global.epoch_num=2"),
        "export": tool("export_model", latest, "Global.save_inference_dir={out}/exported"),
        "predict": predict,
    }
    marks = {"train": "epoch: [1/1]", "resume": "epoch: [2/2]"}
    marks["predict"] = "The predict time of" if kind == "det" else "Predicts of"
    return Job(model, toolkit, commands, prepare, unseen=[unseen], success_marks=marks)


def fine_tuning(toolkit, work):
    data = work / "paddleocr-data" / "fine-tuning"

    def prepare():
        rendering.write_data_set(data, rendering.struck_sample, train=16 * 90, test=256)
        transforms = {"RecAug": None, "RecResizeImg": {"image_shape": WORD_SHAPE}}
        write_config(toolkit / "configs" / ENGLISH_CRNN, data, 16, 3e-3, transforms, "v2_en_rec")

    command = [PROGRAMS / "fine_tune.py", PUBLISHED / "v2_en_rec", data / "config.yml", data, "{out}"]
    return Job("English recogniser", toolkit, {"fine-tune": command}, prepare)


def jobs(root, work):
    toolkit = root / "PaddleOCR"
    job = functools.partial(journey, toolkit, work)
    return [
        Job("PaddleOCR()", PROGRAMS, {"ocr": [PROGRAMS / "read_page.py", PUBLISHED]}),
        job(
            "DB",
            "det/ch_ppocr_v2.0/ch_det_mv3_db_v2.0.yml",
            "det",
            {"EastRandomCropData": {"size": [96, 96]}, "DetResizeForTest": {"image_shape": [128, 128]}},
            [2, 3, 64, 160],
            [],
            "v2_det",
        ),
        job(
            "CRNN",
            ENGLISH_CRNN,
            "rec",
            {"RecResizeImg": {"image_shape": WORD_SHAPE}},
            [3, 3, 32, 212],
            ["--rec_algorithm=CRNN", "--rec_image_shape=3,32,128", "--rec_char_dict_path=ppocr/utils/en_dict.txt"],
            "v2_en_rec",
        ),
        job(
            "SVTR",
            "rec/rec_svtrnet.yml",
            "rec",
            {},
            [5, 3, 64, 256],
            ["--rec_algorithm=SVTR", "--rec_image_shape=3,64,256", "--rec_char_dict_path=ppocr/utils/ic15_dict.txt"],
        ),
        job("Angle classifier", "cls/cls_mv3.yml", "cls", {}, [3, 3, 40, 150], []),
        fine_tuning(toolkit, work),
    ]
