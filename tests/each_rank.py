"""`zoo`, for a launcher to start. After each command of a file, each rank saves its weights."""

import json
import os
import sys
from pathlib import Path

import torch

from zoo._cli import main
from zoo._training import gradients
from zoo._training.trainer import Trainer
from zoo_dfgan.matching import damsm_terms, fake_contrast, real_contrast
from zoo_dfgan.text import Text

RANK = int(os.environ.get("RANK", 0))


def contrasts(items):
    """The contrastive losses of these of four items, and the gradient of a shared weight."""
    generator = torch.Generator().manual_seed(0)
    weight = torch.randn(6, 6, generator=generator, requires_grad=True)
    regions, words, (code, sentence, other) = (
        (torch.randn(*shape, 6, generator=generator) @ weight) for shape in [(4, 5), (4, 3), (3, 4)]
    )
    lengths = torch.tensor([1, 2, 3, 2])[items]
    padding = torch.arange(lengths.max()) >= lengths[:, None]
    text = Text(words[items, : lengths.max()], sentence[items], padding)
    groups = torch.tensor([0, 1, 0, 2])[items]
    loss = damsm_terms(regions[items].mT, code[items], text, groups).sum()
    loss += real_contrast(code[items], other[items])
    loss += fake_contrast(torch.cat([code[items], other[items]]))
    return loss.detach(), *torch.autograd.grad(loss, weight)


if __name__ == "__main__":
    gradients._BUCKET = 500  # so that a small network sends several
    run = Trainer.run

    def run_and_keep(self, state, path, *rest):
        run(self, state, path, *rest)
        every = {f"{n}/{k}": x for n, m in self.modules.items() for k, x in m.state_dict().items()}
        torch.save(every, f"{path.parent.name}-{RANK}.pt")
        torch.save(contrasts(slice(2 * RANK, 2 * RANK + 2)), f"contrasts-{RANK}.pt")

    Trainer.run = run_and_keep
    for command in json.loads(Path(sys.argv[1]).read_text()):
        main(command, standalone_mode=False)
