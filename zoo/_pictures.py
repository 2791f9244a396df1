"""Reading picture files as people have them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from zoo._errors import ZooError

SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".gif"}
MAX_PIXELS = 64_000_000


def read_picture(path: Path) -> Image.Image:
    """An upright 8-bit RGB picture, with any transparency laid over white."""
    try:
        with Image.open(path) as file:
            if file.width * file.height > MAX_PIXELS:
                raise ZooError(f"{path} has more than {MAX_PIXELS:,} pixels. Shrink it.")
            picture = ImageOps.exif_transpose(file)
        if picture.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
            picture = Image.fromarray((np.asarray(picture) / 257).round().astype(np.uint8))
        white = Image.new("RGBA", picture.size, "white")
        return Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise ZooError(f"Cannot read the picture {path}: {error}") from error


def centre_square(picture: Image.Image, side: int) -> Image.Image:
    """Halve while at least twice too large, resize the short side to `side`, and crop."""
    while min(picture.size) >= 2 * side:
        picture = picture.resize((picture.width // 2, picture.height // 2), Image.Resampling.BOX)
    scale = side / min(picture.size)
    width, height = round(picture.width * scale), round(picture.height * scale)
    left, top = (width - side) // 2, (height - side) // 2
    resized = picture.resize((width, height), Image.Resampling.BICUBIC)
    return resized.crop((left, top, left + side, top + side))
