"""Bundles beside their peers on the CPU: median ms, and the error against PyTorch's float32.

python benchmarks/speed.py [WORKLOAD]...
"""

import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from unittest.mock import patch

import click

import peers
import zoo
from timing import Job, medians
from workloads import WORKLOADS, Arrays, Workload
from zoo._openvino.engine import has_bf16
from zoo._signature.encoded import Encoded
from zoo._torch.layers import _grouped_conv
from zoo.plugin.exporter import rms_error

# What export is given, and the device. Those of one export share it.
OURS = {
    "default": ({}, "cpu"),
    "default, openvino": ({}, "openvino"),
    "int8": ({"precision": "int8"}, "cpu"),
    "int8, openvino": ({"precision": "int8", "target": "openvino"}, "openvino"),
} | ({"bf16, openvino": ({"tolerance": 0.05}, "openvino")} if has_bf16() else {})


def report(title: str, times: Mapping[str, float], errors: Mapping[str, float]) -> None:
    print(title)
    for name, time in times.items():
        error = f"{errors[name]:9.2%}" if name in errors else ""
        print(f"  {name:<24}{time:10.2f} ms{error}", flush=True)


def bundle_job(model: zoo.Model, feeds: Arrays, **options: object) -> Job:
    """A call as users make it, through to the finished pictures."""
    signature = model.signature
    tensors = {name: feeds[name] for name in signature.input.tensors()}
    inputs = Encoded(tensors, [""] * len(feeds[signature.input.name]))
    return partial(model, inputs, **{n.name: feeds[n.name] for n in signature.noise}, **options)


def peer_jobs(work: Workload, feeds: Arrays, folder: Path, skipped: list[str]) -> dict[str, Job]:
    arguments = work.arguments(feeds)
    makers = peers.makers(
        work.module,
        lambda inputs: peers.fixed_export(work.module, inputs, folder),
        work.calibration(feeds),
    )
    for title, other in work.others.items():
        forms = peers.makers(other, Path, [])
        makers |= {f"{title} {n.split()[1]}": forms[n] for n in forms if n.startswith("PyTorch")}
    with patch("zoo_dfgan.dynamic.per_sample_conv", _grouped_conv):  # which a fixed batch exports
        runs = {name: make(arguments) for name, make in makers.items() if name not in skipped}
    return {
        name: partial(work.around, run, feeds) if work.around else partial(run, *arguments)
        for name, run in runs.items()
    }


def exported(work: Workload, scratch: Path, skipped: list[str]) -> dict[str, tuple[Path, str]]:
    bundles = {}
    for title, (choices, device) in (OURS | work.quicker).items():
        if title not in skipped:
            if not (folder := scratch / "-".join(["bundle", *map(str, choices.values())])).exists():
                work.export(folder, **choices)
            bundles[title] = folder, device
    return bundles


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
@click.option("--batch", "batches", multiple=True, default=[1, 8], show_default=True)
@click.option("--skip", "skipped", multiple=True, help="A contender, such as 'compiled'.")
def main(names: list[str], batches: list[int], skipped: list[str]) -> None:
    for name in names or WORKLOADS:
        with tempfile.TemporaryDirectory() as scratch:
            bundles = exported(work := WORKLOADS[name](), Path(scratch), skipped)
            for batch in batches:
                feeds = work.feeds(batch)
                jobs = peer_jobs(work, feeds, Path(scratch), skipped)
                results = {title: job() for title, job in jobs.items()}
                for title, (folder, device) in bundles.items():
                    model = zoo.load(folder, device=device)
                    if title in OURS:  # the others draw other samples, of equal quality
                        results[title] = model.backend.run(feeds)[work.tensor]
                    jobs[title] = bundle_job(model, feeds)
                    for _ in range(1 if work.heavy else 4):  # a shape that recurs is compiled for
                        jobs[title]()
                errors = {
                    title: rms_error(result, results["PyTorch fp32"])
                    for title, result in results.items()
                    if not title.startswith(tuple(work.others))
                }
                rounds = 5 if not work.heavy else 3 if batch == 1 else 1
                report(f"{name}, batch {batch}", medians(jobs, rounds), errors)


if __name__ == "__main__":
    main()
