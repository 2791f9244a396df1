"""A Fashion-MNIST classifier that shares nothing with the models it judges."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import trange

from zoo._training.data import read_idx

EPOCHS, BATCH = 10, 128


def read_split(data: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    """Pictures as uint8 [N, 28, 28], and labels. `split` is "train" or "t10k"."""
    images = read_idx(data / f"{split}-images-idx3-ubyte.gz")
    return images, read_idx(data / f"{split}-labels-idx1-ubyte.gz").astype(np.int64)


def _unit(inputs: int, outputs: int) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    ]


def _floats(images: np.ndarray) -> Tensor:
    return torch.tensor(images)[:, None] / 127.5 - 1


class Judge(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *(*_unit(1, 32), nn.MaxPool2d(2)),
            *(*_unit(32, 64), *_unit(64, 64), nn.MaxPool2d(2)),
            *(*_unit(64, 128), nn.MaxPool2d(2), nn.Flatten()),
            *(nn.Dropout(0.3), nn.Linear(128 * 9, 128), nn.ReLU()),
        )
        self.head = nn.Linear(128, 10)

    @torch.no_grad()
    def look(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each picture's 128 features, and its class."""
        features = torch.cat([self.body(part) for part in _floats(images).split(250)])
        return features.double().numpy(), self.head(features).argmax(1).numpy()

    def fit(self, images: np.ndarray, labels: np.ndarray) -> None:
        self.to(memory_format=torch.channels_last)
        steps = EPOCHS * len(images) // BATCH
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=0.05)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=steps)
        for _ in trange(steps, desc="Training the judge", mininterval=30):
            chosen = torch.randint(len(images), (BATCH,)).numpy()
            with torch.autocast("cpu", torch.bfloat16):
                logits = self.head(self.body(_floats(images[chosen])))
            F.cross_entropy(logits.float(), torch.tensor(labels[chosen])).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()


def trained_judge(data: Path, cache: Path) -> Judge:
    torch.manual_seed(0)
    judge = Judge()
    if cache.exists():
        judge.load_state_dict(load_file(cache))
    else:
        judge.fit(*read_split(data, "train"))
        cache.parent.mkdir(parents=True, exist_ok=True)
        save_file({key: value.contiguous() for key, value in judge.state_dict().items()}, cache)
    return judge.eval()
