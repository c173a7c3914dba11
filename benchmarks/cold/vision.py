"""Image models: the start of training, an export, and a released detector behind the Predictor."""

import importlib
import tempfile
from pathlib import Path

import numpy as np
from seeded import seed_weights, uniform

OCR_DETECTOR = Path(__file__).resolve().parents[3] / "shared/paddle-files/ppocr/v2_det"


def resnet18(paddle, rng, steps=5):
    model = seed_weights(paddle.vision.models.resnet18(num_classes=10), rng)
    optimizer = paddle.optimizer.Momentum(1e-4, parameters=model.parameters())
    losses = []
    for _ in range(steps):
        images, labels = paddle.to_tensor(uniform(rng, 8, 3, 112, 112)), paddle.to_tensor(rng.integers(0, 10, 8))
        loss = paddle.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss.item())
    return {"losses": losses}


def save_and_load(paddle, rng, steps=4):
    model = seed_weights(paddle.vision.models.mobilenet_v2(num_classes=100), rng)
    model.eval()
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/mobilenet"
        paddle.jit.save(model, path, input_spec=[paddle.static.InputSpec([None, 3, 224, 224], "float32", "images")])
        loaded = paddle.jit.load(path)
    loaded.eval()
    best_scores = []
    with paddle.no_grad():
        for batch in range(1, steps + 1):
            scores = loaded(paddle.to_tensor(uniform(rng, batch, 3, 224, 224))).numpy()
            best_scores.append(scores.max(axis=1).mean())
    return {"best scores": best_scores}


def page_of_text(rng, height, width):
    """A white page with lines of dark strokes, which the detector takes for words."""
    page = np.ones((height, width), "float32")
    for top in range(16, height - 32, 40):
        length = rng.integers(width // 4, width - 32) // 2
        strokes = np.where(rng.random((4, length)) < 0.4, -1, 1)
        page[top : top + 16, 16 : 16 + 2 * length] = strokes.repeat(4, axis=0).repeat(2, axis=1)
    return np.tile(page, (1, 3, 1, 1))


def ocr_detector(paddle, rng, steps=20, configure=lambda config: None):
    inference = importlib.import_module(f"{paddle.__name__}.inference")
    config = inference.Config(str(OCR_DETECTOR / "inference.pdmodel"), str(OCR_DETECTOR / "inference.pdiparams"))
    configure(config)
    predictor = inference.create_predictor(config)
    image = predictor.get_input_handle(predictor.get_input_names()[0])
    sides = range(256, 641, 32)  # the detector takes multiples of 32
    text_shares = []
    for height, width in rng.permutation([(height, width) for height in sides for width in sides])[:steps]:
        image.copy_from_cpu(page_of_text(rng, height, width))
        predictor.run()
        text_shares.append(predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu().mean())
    return {"shares of text": text_shares}
