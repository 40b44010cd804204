"""Turn a photo a little, follow its corners into that second frame, and draw how they moved.

python examples/track.py tracks.png [--photo PHOTO]
"""

import argparse
import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import lanewise as lw

parser = argparse.ArgumentParser(description="Draw how corners move between two frames.")
parser.add_argument("output", type=Path, help="the PNG to write")
parser.add_argument("--photo", type=Path, default=Path(__file__).with_name("chelsea.png"))
arguments = parser.parse_args()

photo = Image.open(arguments.photo).convert("RGB")
first = np.asarray(photo.convert("L"))

# The second frame is the first, turned about its centre so that its corners move by 20 pixels.
centre = np.array(photo.size) / 2
angle = 20 / math.hypot(*centre)
turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
second = lw.warp_affine(first, output_to_input=np.column_stack([turn, centre - turn @ centre]))

corners, _ = lw.harris_corners(first, threshold=1e-7, min_distance=14)
positions, tracked = lw.optical_flow_lk(first, second, corners)
starts, ends = corners[tracked], positions[tracked]

pen = ImageDraw.Draw(photo)
for (x, y), end in zip(starts.tolist(), ends.tolist()):
    pen.line([x, y, *end], fill="yellow")
    pen.ellipse([x - 2, y - 2, x + 2, y + 2], fill="cyan")
photo.save(arguments.output, "PNG")

print(f"Tracked {len(ends)} of {len(corners)} corners.")
if len(ends):
    errors = np.linalg.norm(ends - ((starts - centre) @ turn + centre), axis=1)
    print(f"The median error is {np.median(errors):.2f} pixels.")
