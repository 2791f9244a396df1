"""Laying out a result's panels as one picture."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from zoo._outputs import check_zoom


def _grid_columns(count: int) -> int:
    """About square, and with a full last row where that can be."""
    columns = count if count <= 5 else math.ceil(math.sqrt(count))
    return next((n for n in range(columns, 2 * columns) if count % n == 0), columns)


def titled(panel: np.ndarray, title: str) -> np.ndarray:
    """A picture of at least 96 px, with a line of text below it."""
    zoom = math.ceil(96 / panel.shape[1])
    large = np.broadcast_to(panel, (*panel.shape[:2], 3)).repeat(zoom, 0).repeat(zoom, 1)
    strip = Image.new("RGB", (large.shape[1], 18), "white")
    ImageDraw.Draw(strip).text((2, 1), title, "black", font_size=13)
    return np.vstack([large, np.asarray(strip)])


def sheet(rows: Sequence[Sequence[np.ndarray]], zoom: int) -> Image.Image:
    """A row for each item, with lines between; or a plain grid where each item is one panel."""
    check_zoom(zoom)
    panels = [Image.fromarray(p[..., 0] if p.shape[2] == 1 else p) for row in rows for p in row]
    columns, gap = (len(rows[0]), 1) if len(rows[0]) > 1 else (_grid_columns(len(panels)), 0)
    width, height = max(p.width for p in panels) + gap, max(p.height for p in panels) + gap
    mode = "L" if all(panel.mode == "L" for panel in panels) else "RGB"
    size = (columns * width - gap, math.ceil(len(panels) / columns) * height - gap)
    whole = Image.new(mode, size, "white" if gap else "black")
    for index, panel in enumerate(panels):
        whole.paste(panel, (index % columns * width, index // columns * height))
    return whole.resize((whole.width * zoom, whole.height * zoom), Image.Resampling.NEAREST)
