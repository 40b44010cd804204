"""What a user would write in place of `lanewise classify` and `run`. command_line.py times it.

python user_script.py classify|run pillow|opencv THREADS MODEL.onnx OUT.jsonl PHOTO...
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime

task, library, threads, model, out, *files = sys.argv[1:]
MEAN, DEVIATION = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])


def region(width, height):
    """The centre for `classify`, and all of the photo for `run`."""
    half = min(width, height) * 224 // 512
    x, y = width // 2, height // 2
    return (x - half, y - half, x + half, y + half) if task == "classify" else (0, 0, width, height)


def with_pillow(file):
    from PIL import Image

    with Image.open(file) as image:
        image.draft("RGB", (256, 256))
        method = Image.BICUBIC if task == "classify" else Image.BILINEAR
        return np.asarray(image.resize((224, 224), method, region(*image.size)))


def with_opencv(file):
    import cv2

    cv2.setNumThreads(1)
    image = cv2.imread(file, cv2.IMREAD_REDUCED_COLOR_8 if "large" in file else cv2.IMREAD_COLOR)
    left, top, right, bottom = region(*image.shape[1::-1])
    centre = cv2.resize(image[top:bottom, left:right], (224, 224), interpolation=cv2.INTER_AREA)
    return centre[..., ::-1]


def row(file):
    pixels = with_pillow(file) if library == "pillow" else with_opencv(file)
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32)
    planes = (planes - MEAN[:, None, None]) / DEVIATION[:, None, None]
    [logits] = session.run(None, {"input": planes[None]})
    if task == "run":
        return {"file": file, "outputs": {"output": logits.tolist()}}
    powers = np.exp(logits[0] - logits.max())
    best = np.argsort(-powers)[:5].tolist()
    labels = [{"index": i, "probability": float(powers[i] / powers.sum())} for i in best]
    return {"file": file, "labels": labels}


workers = min(int(threads), len(files))
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(threads) // workers
session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
with ThreadPoolExecutor(workers) as pool, open(out, "w") as lines:
    for found in pool.map(row, files):
        print(json.dumps(found), file=lines)
