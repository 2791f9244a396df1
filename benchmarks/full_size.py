"""A full-size DiT-XL/2 with random weights: import from diffusers' layout, run, export, run.

Needs Linux, 10 GB of disk and 12 GB of memory.
"""

import tempfile
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from timing import ZOO, measure


def save_pipeline(folder: Path) -> None:
    import torch
    from diffusers import AutoencoderKL, DDIMScheduler, DiTPipeline, DiTTransformer2DModel

    torch.manual_seed(0)
    transformer = DiTTransformer2DModel(out_channels=8)
    first, *others = transformer.transformer_blocks
    for block in others:  # the converted release has equal copies
        block.norm1.emb.load_state_dict(first.norm1.emb.state_dict())
    vae = AutoencoderKL.from_pretrained("stabilityai/sd-vae-ft-ema")
    DiTPipeline(transformer, vae, DDIMScheduler(clip_sample=False)).save_pretrained(folder)


def main(work: Path) -> None:
    # In a process of its own, because a child's peak memory starts at its parent's.
    maker = get_context("spawn").Process(target=save_pipeline, args=[work / "diffusers"])
    maker.start()
    maker.join()

    def report(title: str, *arguments: object) -> None:
        seconds, peak = measure(ZOO, *arguments)
        print(f"{title:<32}{seconds:6.0f} s {peak:6.1f} GB", flush=True)

    call = ["golden retriever", "--seed", 0, "--steps", 10, "--device", "cpu", "-o"]
    report("import", "import", "dit", work / "diffusers", "-o", work / "model")
    report("run in PyTorch, 10 steps", "run", work / "model", *call, work / "torch.npz")
    report("export, checks included", "export", work / "model", "-o", work / "bundle")
    moved = (work / "bundle").rename(work / "moved")
    report("run the bundle, 10 steps", "run", moved, *call, work / "bundle.npz")
    one, other = (np.load(work / f"{name}.npz")["image"] for name in ("torch", "bundle"))
    print(f"weights: {(moved / 'model.onnx.data').stat().st_size / 1e9:.2f} GB")
    print(f"the pictures differ by {np.abs(one.astype(int) - other).max()} levels at most")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
