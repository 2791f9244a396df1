"""Scoring a model or a bundle. Imports no torch."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
from PIL import Image

from zoo.plugin import ImageInput, Model, ObjectColumns, ObjectsOutput, Value, ZooError, progress
from zoo_slot_attention.data import open_scenes
from zoo_slot_attention.metrics import THRESHOLDS, average_precision, foreground_ari
from zoo_slot_attention.scenes import Scene, padded

_CHUNK = 64

_Seen = Iterator[tuple[Scene, dict[str, np.ndarray]]]  # with the model's input and outputs


def _discovery(seen: _Seen) -> dict[str, float]:
    scores = defaultdict(list)
    for scene, item in seen:
        if scene.mask is not None and scene.mask.any():
            size = item["masks"].shape[:0:-1]
            truth = Image.fromarray(scene.mask).resize(size, Image.Resampling.NEAREST)
            scores["fg_ari"].append(foreground_ari(np.asarray(truth), item["masks"].argmax(0)))
        error = (item["reconstruction"].astype(np.float32) - item["pixels"]) / 127.5
        scores["mse"].append(float(np.mean(error**2)))
    return {name: float(np.mean(values)) for name, values in scores.items()}


def _sets(seen: _Seen, columns: ObjectColumns) -> dict[str, float]:
    kept = [(scene.objects, item["predictions"]) for scene, item in seen]
    most = max(1, *(len(objects) for objects, _ in kept))
    targets = np.array([padded(objects, most, columns.width) for objects, _ in kept])
    predictions = np.array([rows for _, rows in kept])
    return {
        f"ap_{limit:g}": average_precision(predictions, targets, columns, limit)
        for limit in THRESHOLDS
    }


def evaluate(
    model: Model, data: str, count: int | None, seed: int, options: Mapping[str, Value]
) -> dict[str, float]:
    signature = model.signature
    kind = signature.input
    assert isinstance(kind, ImageInput)
    columns = next((o.columns for o in signature.outputs if isinstance(o, ObjectsOutput)), None)
    scenes = open_scenes(data, kind, training=False, discovery=columns is None)
    if columns and columns != scenes.columns:
        raise ZooError(f"{data} describes objects by other attributes than this model predicts.")
    total = min(count or scenes.size, scenes.size)

    def seen() -> _Seen:
        with progress("Scoring", total, "scene") as bar:
            for start in range(0, total, _CHUNK):
                chunk = [scenes.scene(index) for index in range(start, min(start + _CHUNK, total))]
                pixels = np.array([kind.pixels(scene.picture) for scene in chunk])
                numbers = range(start, start + len(chunk))
                arrays = {"pixels": pixels, **model.run_items(pixels, numbers, seed, options)}
                for index, scene in enumerate(chunk):
                    yield scene, {name: array[index] for name, array in arrays.items()}
                bar.update(len(chunk))

    return {"scenes": total} | (_sets(seen(), columns) if columns else _discovery(seen()))
