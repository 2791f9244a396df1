"""Data sets of pictures with a class each: IDX files as MNIST has them, or a folder per class."""

import gzip
import hashlib
import unicodedata
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from zoo._errors import ZooError
from zoo._pictures import centre_square, picture_files, read_picture


@dataclass(frozen=True)
class LabelledPictures:
    """`names` is None where the files number their classes without naming them."""

    labels: np.ndarray
    names: tuple[str, ...] | None
    fingerprint: str
    picture: Callable[[int], Image.Image]

    def pixels(self, indices: Sequence[int], side: int, channels: int) -> np.ndarray:
        """Centre squares as uint8 [N, channels, side, side]."""
        mode = "L" if channels == 1 else "RGB"
        squares = [centre_square(self.picture(index), side).convert(mode) for index in indices]
        return np.array(squares).reshape(-1, side, side, channels).transpose(0, 3, 1, 2)


def read_idx(path: Path) -> np.ndarray:
    """An IDX file of unsigned bytes, gzipped or not."""
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if data[:3] != b"\0\0\x08":
            raise ValueError("it does not start as one")
        shape = np.frombuffer(data, ">u4", count=data[3], offset=4)
        return np.frombuffer(data, np.uint8, offset=4 + shape.nbytes).reshape(shape)
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError, IndexError) as error:
        raise ZooError(f"{path} is not a whole IDX file of bytes: {error}") from error


def _from_idx(images_path: Path, labels_path: Path) -> LabelledPictures:
    images, labels = read_idx(images_path), read_idx(labels_path)
    if images.ndim != 3 or labels.shape != images.shape[:1] or not images.size:
        raise ZooError(f"{labels_path} does not hold one label for each picture of {images_path}.")
    fingerprint = hashlib.sha256(images.tobytes() + labels.tobytes()).hexdigest()
    return LabelledPictures(
        labels.astype(np.int64), None, fingerprint, lambda index: Image.fromarray(images[index])
    )


def files_fingerprint(root: Path, paths: Sequence[Path]) -> str:
    """Changes with the files' names and sizes."""
    listing = [(path.relative_to(root).as_posix(), path.stat().st_size) for path in paths]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()


def _from_class_folders(root: Path) -> LabelledPictures:
    paths = [path for path in picture_files(root) if path.parent != root]
    if not paths:
        raise ZooError(
            f"{root} holds neither a folder of pictures for each class, "
            "nor train-images-idx3-ubyte.gz and train-labels-idx1-ubyte.gz."
        )
    classes = [unicodedata.normalize("NFC", path.relative_to(root).parts[0]) for path in paths]
    names, labels = np.unique(classes, return_inverse=True)
    fingerprint = files_fingerprint(root, paths)
    return LabelledPictures(
        labels, tuple(names.tolist()), fingerprint, lambda index: read_picture(paths[index])
    )


def idx_pictures(root: Path, split: str = "train") -> LabelledPictures | None:
    """None if the folder has no IDX files of this split, which is "train" or "t10k"."""
    images, labels = (
        max(root.glob(f"{split}-{part}-idx*"), default=None) for part in ("images", "labels")
    )
    return _from_idx(images, labels) if images and labels else None


def labelled_pictures(root: Path) -> LabelledPictures:
    if not root.is_dir():
        raise ZooError(f"There is no data folder {root}.")
    return idx_pictures(root) or _from_class_folders(root)
