"""The DiT plugin's judge, trained on Fashion-MNIST for longer than `zoo eval` takes."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from zoo._vision.labelled import read_idx
from zoo_dit.classifier import BATCH, Classifier, to_floats

EPOCHS = 10


def read_split(data: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    """Pictures as uint8 [N, 28, 28], and labels. `split` is "train" or "t10k"."""
    images = read_idx(data / f"{split}-images-idx3-ubyte.gz")
    return images, read_idx(data / f"{split}-labels-idx1-ubyte.gz").astype(np.int64)


class FashionJudge(Classifier):
    @torch.no_grad()
    def look(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each picture's 128 features, and its class."""
        features = torch.cat([self(part) for part in to_floats(images[:, None]).split(250)])
        return features.double().numpy(), self.head(features).argmax(1).numpy()


def trained_judge(data: Path, cache: Path) -> FashionJudge:
    torch.manual_seed(0)
    judge = FashionJudge(channels=1, classes=10)
    if cache.exists():
        judge.load_state_dict(load_file(cache))
    else:
        images, labels = read_split(data, "train")
        judge.fit(lambda chosen: images[chosen, None], labels, EPOCHS * len(images) // BATCH)
        cache.parent.mkdir(parents=True, exist_ok=True)
        save_file({key: value.contiguous() for key, value in judge.state_dict().items()}, cache)
    return judge.eval()
