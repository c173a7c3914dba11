"""Serve sentence embeddings over HTTP. The first start downloads the weights and saves the model.

python service.py [--model PREFIX] [--host HOST] [--port PORT]
curl localhost:8000/embed -H 'content-type: application/json' -d '{"texts": ["hello"]}'
"""

import argparse
import json
from pathlib import Path
from typing import Annotated

import bert
import numpy as np
import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from tokenizers import Tokenizer

from dualmode.inference import Predictor

MAX_TEXTS, MAX_CHARACTERS = 32, 10_000
#: A longer text is cut.
MAX_TOKENS = 256


class Request(BaseModel):
    texts: list[Annotated[str, Field(max_length=MAX_CHARACTERS)]] = Field(min_length=1, max_length=MAX_TEXTS)


class Embedder:
    def __init__(self, prefix):
        self.predictor = Predictor(prefix)
        settings = json.loads(self.predictor.metadata["tokenizer"])
        settings["padding"], settings["truncation"]["max_length"] = None, MAX_TOKENS
        self.tokenizer = Tokenizer.from_str(json.dumps(settings))

    def tokens(self, texts):
        rows = [self.tokenizer.encode(text).ids for text in texts]
        ids, mask = np.zeros((2, len(rows), max(map(len, rows))), "int64")
        for at, row in enumerate(rows):
            ids[at, : len(row)], mask[at, : len(row)] = row, 1
        return ids, mask

    def __call__(self, texts):
        return self.predictor(*self.tokens(texts))


def make_app(embedder):
    app = FastAPI(title="Sentence embeddings")

    @app.exception_handler(RequestValidationError)
    def refuse(request, error):
        # The default reply quotes the input, which may not be encodable.
        return JSONResponse({"detail": [{"loc": each["loc"], "msg": each["msg"]} for each in error.errors()]}, 422)

    @app.post("/embed")
    def embed(request: Request):
        return JSONResponse({"embeddings": embedder(request.texts).tolist()})

    @app.get("/health")
    def health():
        return {"ready": True}

    return app


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="build/embeddings/minilm", help="the saved model's prefix")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    if not Path(options.model + ".dualmode").exists():
        bert.export(options.model)
    embedder = Embedder(options.model)
    embedder.predictor.warmup([[(1, 16)] * 2])
    uvicorn.run(make_app(embedder), host=options.host, port=options.port, access_log=False)


if __name__ == "__main__":
    main()
