"""Find the corners in a photo in two ways: Harris's get yellow rings, and FAST's cyan dots.

python examples/corners.py corners.png [--photo PHOTO]
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import lanewise as lw

parser = argparse.ArgumentParser(description="Mark the corners in a photo.")
parser.add_argument("output", type=Path, help="the PNG to write")
parser.add_argument("--photo", type=Path, default=Path(__file__).with_name("chelsea.png"))
arguments = parser.parse_args()

photo = Image.open(arguments.photo).convert("RGB")
grey = lw.convert_color(np.asarray(photo), "rgb", "gray")

harris, _ = lw.harris_corners(grey, threshold=1e-6, min_distance=12)
strongest = harris[:60]
fast, _ = lw.fast_corners(grey, threshold=35)

pen = ImageDraw.Draw(photo)
for x, y in strongest.tolist():
    pen.ellipse([x - 5, y - 5, x + 5, y + 5], outline="yellow")
for x, y in fast.tolist():
    pen.ellipse([x - 1, y - 1, x + 1, y + 1], fill="cyan")
photo.save(arguments.output, "PNG")

print(f"Marked {len(strongest)} of Harris's {len(harris)} corners, and all {len(fast)} of FAST's.")
