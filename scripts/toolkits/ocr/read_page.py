"""read_page.py MODELS: `PaddleOCR().ocr()` on PP-OCR's published models must read a rendered page."""

import sys

import numpy as np
from paddleocr import PaddleOCR
from rendering import page

LINES = ["Order 20417", "Total due in March", "Thank you very much"]


def main(models):
    folders = {"det_model_dir": "v2_det", "cls_model_dir": "v2_angle_cls", "rec_model_dir": "v2_en_rec"}
    options = {option: f"{models}/{name}" for option, name in folders.items()}
    reader = PaddleOCR(lang="en", ocr_version="PP-OCR", use_angle_cls=True, show_log=False, **options)
    upright, _ = page(LINES, (320, 160))
    for image, wanted in ((upright, LINES), (upright.rotate(180), LINES[::-1])):
        [found] = reader.ocr(np.array(image))
        print(*found, sep="\n")
        if [text for _, (text, _) in found] != wanted:
            sys.exit(f"The page says {wanted}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
