"""Start the embedding service on loopback, send it a mixed load, and check every answer against a published export."""

import argparse
import concurrent.futures
import json
import os
import random
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import numpy as np
import psutil
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

SERVICE = Path(__file__).parents[1] / "examples" / "embeddings" / "service.py"
WORDS = "the a model serves digits quickly while rain falls on naïve 東京 streets and nobody saves twice , .".split()  # noqa: SIM905
MALFORMED = [
    b"",
    b"{not json",
    b"\xff\xfe",
    b'{"texts": []}',
    b'{"texts": "one"}',
    b'{"texts": [1, null]}',
    b'{"texts": [NaN]}',
    b'{"texts": ["\\ud800"]}',
    json.dumps({"texts": ["a"] * 33}).encode(),
    json.dumps({"texts": ["a" * 10_001]}).encode(),
]


def reference_embeddings(texts):
    """From the ONNX export, one text at a time and with no padding."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it is read at the import
    import onnxruntime

    session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    settings = Path(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "tokenizer.json")).read_bytes()
    tokenizer = Tokenizer.from_str(json.dumps(json.loads(settings) | {"padding": None}))
    found = {}
    for text in texts:
        ids = np.array([tokenizer.encode(text).ids])
        mean = session.run(None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})[0][
            0
        ].mean(0)
        found[text] = mean / np.linalg.norm(mean)
    return found


def wait_until_ready(client, server):
    while server.poll() is None:
        try:
            return client.get("/health")
        except httpx.TransportError:
            time.sleep(0.5)
    raise SystemExit("The service did not start.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=5000)
    parser.add_argument("--clients", type=int, default=8)
    options, chance = parser.parse_args(), random.Random(0)
    texts = [" ".join(chance.choices(WORDS, k=min(45, int(chance.expovariate(1 / 7))))) for _ in range(300)]
    wanted = reference_embeddings(texts)
    requests = [
        chance.choice(MALFORMED)
        if at % 10 == 0
        else chance.choices(texts, k=chance.choice([1, 1, 1, 1, 1, 2, 2, 3, 5, 7]))
        for at in range(options.requests)
    ]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen([sys.executable, SERVICE, "--port", str(port)])
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)

    def send(request):
        is_malformed, start = isinstance(request, bytes), time.perf_counter()
        body = request if is_malformed else json.dumps({"texts": request})
        reply = client.post("/embed", content=body, headers={"content-type": "application/json"})
        seconds = time.perf_counter() - start
        if is_malformed or reply.status_code != 200:
            return reply.status_code, None, 0.0 if is_malformed and 400 <= reply.status_code < 500 else np.inf
        return 200, seconds, np.abs(np.array(reply.json()["embeddings"]) - [wanted[text] for text in request]).max()

    try:
        wait_until_ready(client, server)
        before, start = psutil.Process(server.pid).memory_info().rss, time.perf_counter()
        with concurrent.futures.ThreadPoolExecutor(options.clients) as pool:
            statuses, times, gaps = zip(*pool.map(send, requests), strict=True)
        elapsed, after = time.perf_counter() - start, psutil.Process(server.pid).memory_info().rss
    finally:
        server.terminate()
        server.wait()
    wrong, failed = sum(not gap <= 1e-4 for gap in gaps), sum(status >= 500 for status in statuses)
    p50, p99 = np.percentile([each for each in times if each is not None], [50, 99]) * 1000
    print(f"{len(requests)} requests in {elapsed:.0f} s: {wrong} wrong, {failed} with a 5xx status")
    print(f"largest gap to the published export {max(gaps):.1e}; p50 {p50:.0f} ms, p99 {p99:.0f} ms")
    print(f"server memory {before / 2**20:.0f} MiB before, {after / 2**20:.0f} MiB after")
    return int(bool(wrong or failed))


if __name__ == "__main__":
    sys.exit(main())
