"""Rendered text, in the font that comes with Pillow, and PaddleOCR's label files for it."""

import json
import random
import string

from PIL import Image, ImageDraw, ImageFont

#: The size of an image of one word.
WIDTH, HEIGHT = 128, 32


def random_word(generator):
    return "".join(generator.choices(string.ascii_lowercase + string.digits, k=generator.randint(4, 6)))


def plain(word):
    image = Image.new("RGB", (WIDTH, HEIGHT), "white")
    ImageDraw.Draw(image).text((4, 0), word, "black", ImageFont.load_default(24))
    return image


def struck(word, generator):
    """Leaning backwards, under two strokes."""
    image = Image.new("RGB", (WIDTH, HEIGHT), "white")
    draw = ImageDraw.Draw(image)
    draw.text((generator.randint(2, 8), generator.randint(-1, 1)), word, "black", ImageFont.load_default(24))
    for height in (13, 20):
        draw.line([(x, height + generator.randint(-1, 1)) for x in (0, WIDTH)], "black")
    return image.transform(image.size, Image.AFFINE, (1, -0.4, 0, 0, 1, 0), Image.BILINEAR, fillcolor="white")


def page(lines, size):
    """An image with a line of text every 48 pixels, and the corners of each line."""
    image, font, boxes = Image.new("RGB", size, "white"), ImageFont.load_default(26), []
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        draw.text(corner := (12, 12 + 48 * row), line, "black", font)
        left, top, right, bottom = draw.textbbox(corner, line, font)
        boxes.append([[left, top], [right, top], [right, bottom], [left, bottom]])
    return image, boxes


def detection_sample(generator):
    lines = [random_word(generator) for _ in range(2)]
    image, boxes = page(lines, (128, 128))
    return image, json.dumps([{"transcription": line, "points": box} for line, box in zip(lines, boxes, strict=True)])


def recognition_sample(generator):
    return plain(word := random_word(generator)), word


def angle_sample(generator):
    return plain(random_word(generator)).rotate(angle := generator.choice([0, 180])), angle


def struck_sample(generator):
    return struck(word := random_word(generator), generator), word


def write_data_set(folder, sample, **counts):
    """For each part, its images in `folder/PART` and its labels in `folder/PART.txt`."""
    generator = random.Random(0)
    for part, count in counts.items():
        (folder / part).mkdir(parents=True, exist_ok=True)
        lines = []
        for number in range(count):
            image, label = sample(generator)
            image.save(folder / (name := f"{part}/{number:04}.png"))
            lines.append(f"{name}\t{label}\n")
        (folder / f"{part}.txt").write_text("".join(lines))
