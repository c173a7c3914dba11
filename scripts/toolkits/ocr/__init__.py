"""Programs that use PaddleOCR as a library. Beside `paddleocr.py`, they would import that in its place."""
