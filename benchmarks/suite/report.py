"""Print the results of compare.py as Markdown tables, and draw the speed-ups as a chart.

python report.py RESULTS.json [CHART.svg]
"""

import json
import statistics
import sys
from pathlib import Path

NAMES = {
    "dualmode-eager": "Eager",
    "dualmode-static": "Static",
    "dualmode-to_static": "`to_static`",
    "dualmode-bfloat16": "Eager, bfloat16",
    "paddle-eager": "Paddle",
    "paddle-to_static": "Paddle's `to_static`",
    "torch-eager": "PyTorch",
    "torch-compile": "`torch.compile`",
    "flax-jit": "Flax",
    "dualmode-predictor": "Predictor",
    "paddle-predictor": "Paddle Inference",
    "onnx-runtime": "ONNX Runtime",
    "torch-onnx": "ONNX Runtime, from PyTorch",
}
RATIOS = [
    ("training", "dualmode-eager", "paddle-eager"),
    ("training", "dualmode-eager", "torch-eager"),
    ("training", "dualmode-static", "flax-jit"),
    ("training", "dualmode-eager", "torch-compile"),
    ("training", "dualmode-to_static", "paddle-to_static"),
    ("training", "dualmode-bfloat16", "dualmode-eager"),
    ("serving", "dualmode-predictor", "paddle-predictor"),
    ("serving", "dualmode-predictor", "onnx-runtime"),
    ("serving", "dualmode-predictor", "torch-onnx"),
]


def short(number):
    return f"{number:.0f}" if number >= 100 else f"{number:.3g}"


def timing(run):
    middle = statistics.median(run["ms"])
    return f"{short(middle)} ±{(max(run['ms']) - min(run['ms'])) / 2 / middle:.0%}"


def print_table(title, models, cell):
    engines = [engine for engine in NAMES if any(engine in runs for runs in models.values())]
    print(f"\n| {title} | {' | '.join(NAMES[engine] for engine in engines)} |\n{'|---' * (len(engines) + 1)}|")
    for model, runs in models.items():
        print(f"| {model} | {' | '.join(cell(runs[engine]) if engine in runs else '' for engine in engines)} |")


def warm_up(run):
    """The peers compile, if at all, in their first step."""
    if "compile_s" not in run:
        return f"{run['warm_up_s']:.1f}"
    return f"{run['warm_up_s'] + run['settled_s']:.1f} ({run['compile_s']:.1f})"


def print_shares(training, products):
    least_ms = {model: flops / products["peak"] * 1e3 for model, flops in products["steps"].items()}
    shares = {
        model: {
            engine: f"{least_ms[model] / statistics.median(runs[engine]['ms']):.0%}"
            for engine in ("dualmode-eager", "torch-eager")
            if engine in runs
        }
        for model, runs in training.items()
        if model in least_ms
    }
    print_table(f"Share of {products['peak'] / 1e9:.0f} GFLOP/s", shares, str)


def speed_ups(models, ours, peer):
    return {
        model: statistics.median(runs[peer]["ms"]) / statistics.median(runs[ours]["ms"])
        for model, runs in models.items()
        if ours in runs and peer in runs
    }


def draw(training, path):
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 4.5), layout="constrained")
    for at, (_, ours, peer) in enumerate(RATIOS[:3]):
        found = speed_ups(training, ours, peer)
        rows = [list(training).index(model) + (at - 1) * 0.27 for model in found]
        bars = axes.barh(
            rows, [each - 1 for each in found.values()], 0.27, left=1, label=f"{NAMES[ours]} against {NAMES[peer]}"
        )
        axes.bar_label(bars, [f"{each:.1f}" for each in found.values()], padding=2, fontsize=7)
    axes.set(
        xscale="log",
        yticks=range(len(training)),
        yticklabels=list(training),
        xlabel="Training speed-up; above 1, dualmode is faster",
    )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(path, metadata={"Date": None})


def print_ratio(label, found):
    mean, worst = statistics.geometric_mean(found.values()), min(found, key=found.get)
    print(f"{label}: geometric mean {mean:.2f}x, worst {found[worst]:.2f}x ({worst})")


def main(results_path, chart_path=None):
    results = json.loads(Path(results_path).read_text())
    if training := results.get("training"):
        print_table("Training step, ms", training, timing)
        print_table("Seconds until steady (of which compiling)", training, warm_up)
        print_table("Peak MiB", training, lambda run: f"{run['peak_mib']:.0f}")
        if products := results.get("products"):
            print_shares(training, products)
    print_table("Model/batch, ms", results.get("serving", {}), timing)
    print()
    for part, ours, peer in RATIOS:
        if found := speed_ups(results.get(part, {}), ours, peer):
            print_ratio(f"{NAMES[ours]} against {NAMES[peer]}", found)
            for batch in dict.fromkeys(key.partition("/")[2] for key in found if "/" in key):
                print_ratio(f"  at batch {batch}", {key: found[key] for key in found if key.endswith(f"/{batch}")})
    if ocr := results.get("ocr"):
        ours, peer = ocr["dualmode"]["job_s"], min(ocr[each]["job_s"] for each in ocr if each != "dualmode")
        print(f"PP-OCR's detector, loaded and run at 20 sizes: {ours:.2f} s, and {peer:.2f} s in Paddle Inference")
    if chart_path:
        draw(training, chart_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
