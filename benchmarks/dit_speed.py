"""Start-up times, and label-to-picture times beside diffusers, on the CPU.

diffusers gets a network of the same size, with the same solver and the same number of steps.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import click
import torch
from diffusers import DiTTransformer2DModel, DPMSolverMultistepScheduler

import zoo
from timing import ZOO, measure, medians


def peer(model: zoo.Model, dtype: torch.dtype) -> Callable[[list[int]], object]:
    """DiTPipeline's loop. The pipeline itself needs a VAE and exactly 1000 classes."""
    config, options = model.module.config, model.signature.values({})
    network = DiTTransformer2DModel(
        num_attention_heads=config.num_heads,
        attention_head_dim=config.hidden_size // config.num_heads,
        in_channels=config.in_channels,
        out_channels=2 * config.in_channels,
        num_layers=config.depth,
        sample_size=config.input_size,
        patch_size=config.patch_size,
        num_embeds_ada_norm=len(config.labels),
    ).eval()
    torch.nn.Module.to(network, dtype)
    scheduler = DPMSolverMultistepScheduler()

    @torch.no_grad()
    def sample(labels: list[int]) -> torch.Tensor:
        x = torch.randn(len(labels), *config.latent_shape)
        both = torch.tensor(labels + [len(config.labels)] * len(labels))
        scheduler.set_timesteps(options["steps"])
        for t in scheduler.timesteps:
            output = network(torch.cat([x, x]).to(dtype), t.expand(len(both)), both).sample
            labelled, null = output[:, : config.in_channels].float().chunk(2)
            x = scheduler.step(null + options["guidance"] * (labelled - null), t, x).prev_sample
        return x

    return sample


@click.command(help=__doc__)
@click.argument("name", default="dit-fashion")
def main(name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        bundle, picture = Path(folder, "bundle"), Path(folder, "out.png")
        print(f"zoo export: {measure(ZOO, 'export', name, '-o', bundle)[0]:.1f} s")
        commands = {
            "python -c 'import torch'": [sys.executable, "-c", "import torch"],
            "zoo list": [ZOO, "list"],
            "zoo info": [ZOO, "info", name],
            "zoo run, PyTorch": [ZOO, "run", name, 0, "--device", "cpu", "-o", picture],
            "zoo run, bundle": [ZOO, "run", bundle, 0, "--device", "cpu", "-o", picture],
        }
        print("A new process")
        medians({title: lambda c=command: measure(*c) for title, command in commands.items()}, 7)

        model = zoo.load(name, device="cpu")
        samplers = {
            "bundle": zoo.load(bundle, device="cpu"),
            "PyTorch": model,
            "diffusers fp32": peer(model, torch.float32),
            "diffusers bf16": peer(model, torch.bfloat16),
        }
        for count in (1, 8, 64):
            print(f"{count} pictures")
            labels = [0] * count
            medians({title: lambda s=s, y=labels: s(y) for title, s in samplers.items()}, 5)


if __name__ == "__main__":
    main()
