"""Times `lanewise classify` and `run` as whole processes, beside a script on ONNX Runtime.

    python benchmarks/command_line.py FOLDER [--threads N] [--filter REGEX]

FOLDER has the models that export_models.py writes. The photos are made from the example, with
noise that gives them a camera's file size. Caches are warm, and the commands take turns.
"""

import argparse
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

HERE = Path(__file__).parent
IMAGENET = "--mean", "123.675,116.28,103.53", "--scale", "0.017125,0.017507,0.017429"
COUNTS = {"one": 1, "small": 300, "varied": 300, "large": 100}
SIZES = {"small": (500, 375), "large": (4000, 3000)}


def photos(folder, kind):
    """Of the varied ones, each has a size of its own."""
    random, folder = np.random.default_rng(0), folder / kind
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{i:03}.jpg" for i in range(COUNTS[kind])]
    with Image.open(HERE.parent / "examples" / "chelsea.png") as cat:
        for i, path in enumerate(paths):
            size = SIZES.get(kind) or tuple(random.integers(300, 640, 2).tolist())
            if path.exists():
                continue
            if kind in SIZES and i:
                path.hardlink_to(paths[0])
                continue
            pixels = np.asarray(cat.convert("RGB").resize(size))
            noisy = pixels + random.normal(0, 5, (*pixels.shape[:2], 1))
            Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(path, quality=90)
    return paths


def commands(task, model, files, threads, out):
    ours = ["--model", model.stem] if task == "classify" else [*IMAGENET, model]
    options = "--threads", threads, "--out", out, "--force"
    found = {"Lanewise": ["-m", "lanewise", task, *options, *ours, files[0].parent]}
    for library in "pillow", "opencv":
        found[library] = [HERE / "user_script.py", task, library, threads, model, out, *files]
    return {name: [sys.executable, *map(str, command)] for name, command in found.items()}


def seconds(command, out, files):
    start = time.perf_counter()
    subprocess.run(command, check=True, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"})
    elapsed = time.perf_counter() - start
    assert [json.loads(x)["file"] for x in out.read_text().splitlines()] == [*map(str, files)]
    return elapsed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", type=Path, metavar="FOLDER")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--filter", default="", metavar="REGEX", help="as in 'run resnet50 one'")
    parser.add_argument("--out", type=Path, default="bench-results/command_line", metavar="DIR")
    arguments = parser.parse_args()
    out = arguments.out / "rows.jsonl"
    print("| Command, model, photos | Lanewise | With Pillow | With OpenCV | Ratio |")
    print("|---|---|---|---|---|")
    for row in itertools.product(("classify", "run"), ("resnet50", "mobilenetv2"), COUNTS):
        task, name, kind = row
        if not re.search(arguments.filter, title := " ".join(row)):
            continue
        files, model = photos(arguments.out, kind), arguments.models / f"{name}.onnx"
        rivals = commands(task, model, files, arguments.threads, out)
        seconds(rivals["Lanewise"], out, files)
        rounds = [
            [seconds(x, out, files) for x in rivals.values()] for _ in range(arguments.rounds)
        ]
        times = [statistics.median(column) for column in zip(*rounds)]
        cells = " | ".join(f"{x:.2f} s" for x in times)
        print(f"| {title} | {cells} | {min(times[1:]) / times[0]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
