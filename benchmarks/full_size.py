"""DiT-XL/2 with random weights and the real VAE, beside diffusers' model of the same weights.

Times the exports, one guided step, and a label to a picture. Needs Linux, 20 GB of disk and 16 GB
of memory. The contenders run one after another, because they do not fit in memory together.
"""

import gc
import tempfile
import time
from collections.abc import Callable
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np

from timing import ZOO, measure, medians

# In processes of their own, and before torch is imported here: a child's peak starts at ours.


def _transformer(work: Path):
    from diffusers import DiTTransformer2DModel

    from dit_peers import Transformer

    return Transformer(DiTTransformer2DModel.from_pretrained(work / "diffusers/transformer")).eval()


def save_pipeline(work: Path) -> None:
    import torch
    from diffusers import AutoencoderKL, DDIMScheduler, DiTPipeline, DiTTransformer2DModel

    torch.manual_seed(0)
    transformer = DiTTransformer2DModel(out_channels=8)
    first, *others = transformer.transformer_blocks
    for block in others:  # the converted release has equal copies
        block.norm1.emb.load_state_dict(first.norm1.emb.state_dict())
    vae = AutoencoderKL.from_pretrained("stabilityai/sd-vae-ft-ema")
    pipeline = DiTPipeline(transformer, vae, DDIMScheduler(clip_sample=False))
    pipeline.save_pretrained(work / "diffusers")


def export_plainly(work: Path) -> None:
    import torch

    from peers import plain_export

    inputs = torch.randn(2, 4, 32, 32), torch.tensor([500, 500]), torch.tensor([1, 1000])
    plain_export(_transformer(work), inputs, work / "plain.onnx", dynamic=True)


def _apart(function: Callable[[Path], None], work: Path) -> float:
    start = time.perf_counter()
    process = get_context("spawn").Process(target=function, args=[work])
    process.start()
    process.join()
    assert not process.exitcode
    return time.perf_counter() - start


def time_commands(work: Path) -> None:
    def report(title: str, *arguments: object) -> None:
        seconds, peak = measure(ZOO, *arguments)
        print(f"{title:<32}{seconds:6.0f} s {peak:6.1f} GB", flush=True)

    _apart(save_pipeline, work)
    theirs = ["--set=frequency_divisor=127", "--set=mlp_norm_eps=1e-5", "--set=guided_channels=4"]
    report("import", "import", "dit", work / "diffusers", "-o", work / "model", *theirs)
    print(f"weights: {(work / 'model/model.safetensors').stat().st_size / 1e9:.2f} GB")
    print(f"{'plain export of the network':<32}{_apart(export_plainly, work):6.0f} s", flush=True)
    export = ["export", work / "model", "-o"]
    report("export, checks included", *export, work / "portable")
    report("export in int8", *export, work / "int8", "--precision", "int8")


def time_runs(work: Path, batches: list[int], skipped: list[str]) -> None:
    import torch

    import dit_peers
    import peers
    import zoo
    from speed import report
    from zoo.plugin.exporter import rms_error

    ours = zoo.load(work / "model", device="cpu")
    config, vae = ours.module.config, ours.module.vae
    options = {"steps": 10, "guidance": 1.5, "spacing": "trailing"}
    noise = torch.randn(max(batches), *config.latent_shape, generator=torch.manual_seed(0))
    labels = torch.arange(len(noise)) + 207
    first = dit_peers.step_inputs(config, noise[:1], torch.tensor(499), labels[:1])
    makers = peers.makers(_transformer(work), lambda inputs: work / "plain.onnx", [first])
    own = {"default": ("portable", "cpu"), "default, openvino": ("portable", "openvino")}
    own |= {"int8": ("int8", "cpu")}

    def own_step(name: str, batch: int) -> Callable[[], np.ndarray]:
        """The second of two steps, at timestep 499. Its x0 gives back the predicted noise."""
        bundle = zoo.load(work / own[name][0], device=own[name][1])
        backend, (plan, start, denoise, *_) = bundle.backend, bundle.backend.stages
        tensors = {"labels": labels[:batch].numpy(), "noise": noise[:batch].numpy()}
        tensors |= {"steps": np.array(2), "guidance": np.array(1.5, "f4"), "step": np.array([1])}
        for stage in (plan, start):
            tensors |= zip(
                stage.outputs, backend.call(stage, [tensors[n] for n in stage.inputs]), strict=True
            )
        alpha, sigma = tensors["schedule"][1, 1:3]
        given = [tensors[name] for name in denoise.inputs]
        return lambda: (tensors["noise"] - alpha * backend.call(denoise, given)[1]) / sigma

    def peer_step(name: str, batch: int) -> Callable[[], np.ndarray]:
        inputs = dit_peers.step_inputs(config, noise[:batch], torch.tensor(499), labels[:batch])
        run = makers[name](inputs)

        def step() -> np.ndarray:
            labelled, null = np.split(run(*inputs)[:, :4], 2)
            return null + 1.5 * (labelled - null)

        return step

    for batch in batches:
        times, results = {}, {}
        for name in [name for name in (*makers, *own) if name not in skipped]:
            step = (peer_step if name in makers else own_step)(name, batch)
            results[name] = step()
            times |= medians({name: step}, 3 if batch == 1 else 1)
            del step
            gc.collect()
        errors = {name: rms_error(x, results["PyTorch fp32"]) for name, x in results.items()}
        report(f"one guided step, batch {batch}", times, errors)

    x, label = noise[:1], labels[:1]
    peer = "OpenVINO bf16" if "OpenVINO bf16" in makers else "OpenVINO fp32"
    network = makers[peer](first)
    decode = peers.makers(vae, lambda inputs: peers.fixed_export(vae, inputs, work), [])[peer]([x])
    bundle = zoo.load(work / "int8", device="cpu")
    print(f"int8 has {bundle.manifest.reduced_share:.0%} of the work")

    def theirs() -> np.ndarray:
        return decode(torch.tensor(dit_peers.sample(network, config, label, x, options)))

    jobs = {f"{peer}, 10 steps": theirs}
    jobs |= {
        f"int8, {n} steps": partial(bundle, label, noise=x, steps=n, guidance=1.5) for n in (5, 10)
    }
    decode(x), network(*first)  # which warms them
    report("label to picture", medians(jobs, 2), {})


@click.command(help=__doc__)
@click.option("--batch", "batches", multiple=True, default=[1, 8], show_default=True)
@click.option("--keep", type=Path, help="A folder for the models, which a later run reuses.")
@click.option("--skip", "skipped", multiple=True, help="A contender, such as 'compiled'.")
def main(batches: list[int], keep: Path | None, skipped: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        work = keep or Path(scratch)
        if not (work / "int8").exists():
            time_commands(work)
        time_runs(work, batches, skipped)


if __name__ == "__main__":
    main()
