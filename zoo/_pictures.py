"""Reading picture files as people have them."""

import io
import os
import re
from contextlib import suppress
from fractions import Fraction
from importlib.resources.abc import Traversable
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from zoo._errors import ZooError

MAX_PIXELS = 64_000_000
WHITE = (255, 255, 255)

_FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM")
# HEIC cannot be read. It is here so that a folder's photographs are refused, not passed over.
_SUFFIX = re.compile(r"\.(png|jpe?g|jfif|webp|avif|tiff?|bmp|gif|p[pg]m|hei[cf])", re.IGNORECASE)

Colour = tuple[int, int, int]


def picture_files(folder: Path) -> list[Path]:
    """The pictures at any depth below `folder`, in order, without hidden files and folders."""

    def fail(error: OSError) -> None:
        raise error

    found: list[Path] = []
    for place, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        here = Path(place)
        above = {parent.resolve() for parent in (here, *here.parents)} if folders else set()
        folders[:] = [n for n in folders if n[0] != "." and (here / n).resolve() not in above]
        pictures = (n for n in names if n[0] != "." and _SUFFIX.fullmatch(os.path.splitext(n)[1]))
        found += (here / name for name in pictures)
    return sorted(found, key=lambda path: path.parts)


def _eight_bits(picture: Image.Image) -> Image.Image:
    """16-bit grey, which Pillow would clip, with its transparent level as alpha."""
    levels = np.asarray(picture)
    if picture.mode == "F" or levels.min() < 0 or levels.max() > 65535:
        raise ValueError("its values have no fixed range. Save it with 8 or 16 bits")
    alpha = np.where(levels == picture.info.get("transparency", -1), 0, 255)
    return Image.fromarray(np.dstack([(levels / 257).round(), alpha]).astype(np.uint8))


def _in_srgb(picture: Image.Image, icc: bytes) -> Image.Image:
    with suppress(ImageCms.PyCMSError):  # viewers, too, ignore a profile that does not fit
        profile = ImageCms.getOpenProfile(io.BytesIO(icc))
        if "sRGB" not in ImageCms.getProfileDescription(profile):
            mode = "RGBA" if picture.mode == "RGBA" else "RGB"
            target = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(picture, profile, target, outputMode=mode) or picture
    return picture


def _clean(file: Image.Image, ground: Colour) -> Image.Image:
    if not 0 < file.width * file.height <= MAX_PIXELS:
        raise ValueError(f"it is {file.width}x{file.height}; the limit is {MAX_PIXELS:,} pixels")
    picture = ImageOps.exif_transpose(file)
    if picture.mode.startswith(("I", "F")):
        picture = _eight_bits(picture)
    if picture.mode != "CMYK":
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    if icc := file.info.get("icc_profile"):
        picture = _in_srgb(picture, icc)
    if picture.mode == "RGBA":
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, ground), picture)
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def read_picture(source: Traversable | Image.Image, ground: Colour = WHITE) -> Image.Image:
    """An upright 8-bit sRGB picture, with any transparency laid over `ground`."""
    name = getattr(source, "filename", "given") if isinstance(source, Image.Image) else source
    try:
        if isinstance(source, Image.Image):
            return _clean(source, ground)
        with source.open("rb") as stream, Image.open(stream, formats=_FORMATS) as file:
            return _clean(file, ground)
    except UnidentifiedImageError as error:
        raise ZooError(f"{name} is not a picture. Use one of {', '.join(_FORMATS)}.") from error
    except Image.DecompressionBombError as error:
        raise ZooError(f"{name} is too large; the limit is {MAX_PIXELS:,} pixels.") from error
    except (OSError, ValueError, SyntaxError) as error:  # Pillow's word for a broken PNG
        cause = getattr(error, "strerror", None) or error
        raise ZooError(f"Cannot read the picture {name}: {cause}.") from error


def stretch(picture: Image.Image, width: int, height: int) -> Image.Image:
    """All of the picture at this size.

    Bilinear with no antialiasing, as networks are commonly trained. Past a fourfold shrink that
    would skip most pixels, so areas are averaged.
    """
    if picture.size == (width, height):
        return picture
    if picture.width > 4 * width or picture.height > 4 * height:
        return picture.resize((width, height), Image.Resampling.BOX)
    whole = (0, 0, *picture.size)
    return picture.transform(
        (width, height), Image.Transform.EXTENT, whole, Image.Resampling.BILINEAR
    )


def middle(picture: Image.Image, width: int, height: int, share: float) -> Image.Image:
    """Resize to cover the size over `share`, and crop. Only the part that is kept is computed."""
    scale = max(
        Fraction(int(width / share), picture.width), Fraction(int(height / share), picture.height)
    )
    across, down = (int(side * scale) for side in picture.size)
    left, top = round((across - width) / 2), round((down - height) / 2)
    x, y = picture.width / across, picture.height / down
    right, bottom = min((left + width) * x, picture.width), min((top + height) * y, picture.height)
    return picture.resize(
        (width, height), Image.Resampling.BICUBIC, (left * x, top * y, right, bottom)
    )


def centre_square(picture: Image.Image, side: int) -> Image.Image:
    """Halve while at least twice too large, resize the short side to `side`, and crop."""
    while min(picture.size) >= 2 * side:
        picture = picture.resize((picture.width // 2, picture.height // 2), Image.Resampling.BOX)
    scale = side / min(picture.size)
    width, height = round(picture.width * scale), round(picture.height * scale)
    left, top = (width - side) // 2, (height - side) // 2
    resized = picture.resize((width, height), Image.Resampling.BICUBIC)
    return resized.crop((left, top, left + side, top + side))
