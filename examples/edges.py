"""Find the edges in a photo, and draw them in black on white.

python examples/edges.py edges.png [--photo PHOTO] [--sigma 1.5]
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import lanewise as lw

parser = argparse.ArgumentParser(description="Draw the edges in a photo.")
parser.add_argument("output", type=Path, help="the PNG to write")
parser.add_argument("--photo", type=Path, default=Path(__file__).with_name("chelsea.png"))
parser.add_argument("--sigma", type=float, default=1.5, help="more blur leaves fewer details")
arguments = parser.parse_args()


# Grey, the blur, the gradients and their ridges become one kernel, with no image between them.
@lw.compile
def sketch(rgb):
    grey = lw.convert_color(rgb, "rgb", "gray")
    smooth = lw.gaussian_blur(grey, sigma=arguments.sigma)
    return 255 - lw.canny(smooth, 20, 50, norm="l2")


drawing = sketch(np.asarray(Image.open(arguments.photo).convert("RGB")))
Image.fromarray(drawing).save(arguments.output, "PNG")
print(f"{np.mean(drawing == 0):.1%} of the pixels lie on edges.")
