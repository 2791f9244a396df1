"""Bundles of other people's models, beside PyTorch and optimum-onnx: median ms from tensors on.

optimum-onnx needs an older transformers, so it runs in a process of its own, from --optimum:
pip install --no-deps --target FOLDER optimum-onnx 'optimum~=2.1.0' 'transformers<4.58' \\
    'huggingface-hub<1' 'tokenizers<0.23' requests urllib3 charset-normalizer
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import click
import numpy as np

import zoo
from speed import OURS, bundle_job, report
from timing import medians
from workloads import photo_parts
from zoo._signature.encoded import Encoded
from zoo.plugin.exporter import rms_error

# Each model's task in optimum. timm's models have no class there that runs them.
MODELS = {
    "all-minilm-l6-v2": ("sentence-transformers/all-MiniLM-L6-v2", "FeatureExtraction"),
    "ms-marco-minilm-l6-v2": ("cross-encoder/ms-marco-MiniLM-L6-v2", "SequenceClassification"),
    "dinov2-small": ("facebook/dinov2-small", "FeatureExtraction"),
    "resnet-18-timm": None,
    "detr-resnet-50": None,
}
_WORDS = Path(__file__).parents[1].joinpath("LICENSE").read_text("utf-8").split()
_TEXTS = [" ".join(_WORDS[start : start + 40]) for start in range(0, 120, 6)]
_IN_OPTIMUM = """
import json, sys
sys.modules.update(diffusers=None, sentence_transformers=None, timm=None)  # too new for it
import torch, optimum.onnxruntime
from timing import medians
repository, task, shape = json.loads(sys.argv[1])
model = getattr(optimum.onnxruntime, "ORTModelFor" + task).from_pretrained(repository, export=True)
ids = torch.randint(1000, 2000, shape)
text = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
given = text if len(shape) == 2 else {"pixel_values": torch.rand(shape[0], 3, *shape[1:3])}
model(**given)
print(medians({"": lambda: model(**given)}, 5)[""])
"""


def in_optimum(name: str, shape: tuple[int, ...], folder: Path) -> float:
    path = os.pathsep.join(map(str, [folder.absolute(), Path(__file__).parent]))
    command = [sys.executable, "-c", _IN_OPTIMUM, json.dumps([*MODELS[name], shape])]
    said = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}, text=True)
    return float(said.split()[-1])


def typical(model: zoo.Model) -> list[object]:
    if model.signature.input.assets:
        paired = model.signature.input.pairs == "usual"
        return [("a licence for software", text) if paired else text for text in _TEXTS]
    return photo_parts(len(_TEXTS))


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(MODELS)))
@click.option("--optimum", type=Path, required=True)
@click.option("--batch", "batches", multiple=True, default=[1, 8], show_default=True)
@click.option("--skip", "skipped", multiple=True, help="A contender, such as 'int8'.")
def main(names: list[str], optimum: Path, batches: list[int], skipped: list[str]) -> None:
    for name in names or MODELS:
        with tempfile.TemporaryDirectory() as scratch:
            models = {"PyTorch fp32": zoo.load(name, device="cpu")}
            items, signature = typical(models["PyTorch fp32"]), models["PyTorch fp32"].signature
            for title, (choices, device) in OURS.items():
                folder = Path(scratch, "-".join(["bundle", *map(str, choices.values())]))
                if title not in skipped:
                    if not folder.exists():
                        zoo.export(name, folder, **choices, sample=items[8:] if choices else None)
                    models[title] = zoo.load(folder, device=device)
            for batch in batches:
                feeds = Encoded.of(signature.input, items[:batch]).largest_batch(signature.input)
                jobs = {title: bundle_job(model, feeds) for title, model in models.items()}
                results = {title: [job() for _ in range(4)][-1] for title, job in jobs.items()}
                error = partial(_worst_error, results["PyTorch fp32"])
                times, shape = medians(jobs, 5), feeds[signature.input.name].shape
                if MODELS[name]:
                    times["optimum-onnx"] = in_optimum(name, shape, optimum)
                report(f"{name}, {shape}", times, {t: error(x) for t, x in results.items()})


def _worst_error(expected: zoo.Result, found: zoo.Result) -> float:
    return max(rms_error(np.stack(found[key]), np.stack(x)) for key, x in expected.items())


if __name__ == "__main__":
    main()
