"""fine_tune.py MODEL CONFIG DATA OUT: fine-tune a published recogniser with PaddleOCR's tools, export it and serve it.

Run it in PaddleOCR's checkout. It gives the accuracy of the served model on held-out words, before and after.
"""

import os
import subprocess
import sys
from pathlib import Path

import cv2
from rapidfuzz.distance import Levenshtein
from rendering import HEIGHT, WIDTH

#: The share of held-out words that must be read without a mistake. Paddle 2.6.2 reaches 0.96.
WANTED_ACCURACY = 0.9


def served_accuracy(model, data, title):
    from tools.infer import predict_rec, utility

    options = f"--use_gpu=False --rec_algorithm=CRNN --rec_batch_num=32 --rec_image_shape=3,{HEIGHT},{WIDTH}".split()
    options += ["--rec_char_dict_path=ppocr/utils/en_dict.txt", f"--rec_model_dir={model}"]
    recogniser = predict_rec.TextRecognizer(utility.init_args().parse_args(options))
    files, words = zip(*(line.split("\t") for line in (data / "test.txt").read_text().splitlines()), strict=True)
    readings, _ = recogniser([cv2.imread(str(data / file)) for file in files])
    mistakes = [Levenshtein.distance(word, text) for word, (text, _) in zip(words, readings, strict=True)]
    print(f"{title}: {mistakes.count(0)} of {len(words)} words right, {sum(mistakes)} wrong characters", flush=True)
    return mistakes.count(0) / len(words)


def main(model, config, data, out):
    def run_tool(name, *options):
        subprocess.run([sys.executable, f"tools/{name}.py", "-c", config, "-o", *options], check=True)

    served_accuracy(model, data, "Before")
    run_tool("train", f"Global.save_model_dir={out}")
    run_tool("export_model", f"Global.pretrained_model={out}/latest", f"Global.save_inference_dir={out}/exported")
    if served_accuracy(out / "exported", data, "After") < WANTED_ACCURACY:
        sys.exit(f"The accuracy is under {WANTED_ACCURACY}.")


if __name__ == "__main__":
    sys.path.insert(0, os.getcwd())
    main(*map(Path, sys.argv[1:]))
