"""Draws predictions against outcomes.

Every run draws one such plot. Importing Matplotlib for it would take as long as a short run trains.
"""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rlcore.interfaces import Array

MOST_POINTS = 3000
LEFT, TOP, SIDE = 90, 36, 360  # the square that holds the points, in pixels
RIGHT, BOTTOM = LEFT + SIDE, TOP + SIDE


def scatter_plot(predicted: Array, realised: Array) -> Array:
    """A picture [height, width, 3] uint8, of two arrays [steps]."""
    stride = len(predicted) // MOST_POINTS + 1
    points = np.column_stack([predicted, realised])[::stride]
    points = np.nan_to_num(points.astype(np.float32)).astype(np.float64)
    # The axes share a range, so that an exact critic's line is the diagonal.
    margin = 0.05 * max(np.ptp(points), 1e-3 * np.abs(points).max(), 1e-6)
    low, high = points.min() - margin, points.max() + margin

    image = Image.new("RGB", (RIGHT + 30, BOTTOM + 54), "white")
    draw = ImageDraw.Draw(image, "RGBA")
    font = ImageFont.load_default(14)
    draw.rectangle((LEFT, TOP, RIGHT, BOTTOM), outline="black")
    draw.line((LEFT, BOTTOM, RIGHT, TOP), "gray")
    for across, up in ((points - low) / (high - low) * SIDE).tolist():
        x, y = LEFT + across, BOTTOM - up
        draw.ellipse((x - 2, y - 2, x + 2, y + 2), "#1f77b455")
    for tick in _round_numbers(low, high):
        along = (tick - low) / (high - low) * SIDE
        x, y = LEFT + along, BOTTOM - along
        draw.line((x, BOTTOM, x, BOTTOM + 4), "black")
        draw.line((LEFT - 4, y, LEFT, y), "black")
        draw.text((x, BOTTOM + 8), f"{tick:.6g}", "black", font, anchor="mt")
        draw.text((LEFT - 8, y), f"{tick:.6g}", "black", font, anchor="rm")
    middle = LEFT + SIDE / 2
    draw.text((middle, TOP - 18), "An exact critic scatters around the line", "black", font, "mm")
    draw.text((middle, BOTTOM + 38), "predicted value", "black", font, anchor="mm")

    # Text is always level, so the picture is turned on its side for the last label.
    image = image.transpose(Image.Transpose.ROTATE_270)
    place = image.width - TOP - SIDE / 2, 14
    ImageDraw.Draw(image).text(place, "discounted return that followed", "black", font, "mm")
    return np.asarray(image.transpose(Image.Transpose.ROTATE_90))


def _round_numbers(low: float, high: float) -> list[float]:
    """Up to six multiples of a round step that lie between the two."""
    unit = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * n for n in (1, 2, 5, 10) if unit * n >= (high - low) / 5)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
