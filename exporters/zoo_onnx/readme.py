"""A bundle's card, with programs that run it on plain ONNX Runtime."""

from pathlib import PurePosixPath

from zoo.plugin.exporter import PIPELINE, ExportJob, Parity, card
from zoo_onnx.graphs import Written
from zoo_onnx.programs import JAVASCRIPT, PYTHON, Language


def _instructions(job: ExportJob, language: Language, title: str, path: str) -> list[str]:
    signature = job.program.signature
    return [
        f"### {title}",
        f"After `{language.installation(signature)}`, save this in the bundle's folder, and there "
        f"run `{language.command} INPUT`.",
        card.code(language.program(signature, path, job.caption), language.name),
    ]


def bundle_card(job: ExportJob, parity: Parity, graphs: str, written: Written) -> str:
    signature, path = job.program.signature, str(PurePosixPath(graphs, written.pipeline))
    expanded = (
        f"It has operators that only the CUDA provider runs. `{written.pipeline}` has them "
        "expanded, for a CPU. "
    )
    measure = "largest value" if parity.measure == "peak" else "root mean square"
    serving = [
        "## On Triton",
        "This folder is a model repository. `config.pbtxt` lists what a request holds.",
        card.code("tritonserver --model-repository=.", "sh"),
    ]
    sections = [
        *(serving if job.format == "triton" else []),
        "## Without plugzoo",
        f"`{PIPELINE}` is the whole pipeline, so any ONNX Runtime binding runs it in one call. "
        + ("" if written.pipeline == PIPELINE else expanded)
        + ("" if written.self_contained else "Keep it beside its data file. ")
        + "These programs take one item, and draw the noise of seed 0.",
        *_instructions(job, PYTHON, "Python", path),
        *_instructions(job, JAVASCRIPT, "JavaScript", path),
        "## Verification",
        f"The graphs are {job.precision}, for the target `{job.target}`. On {parity.provider}, "
        f"they were within {parity.worst:.1e} of PyTorch, relative to each output's {measure}. "
        f"The limit is {parity.tolerance:g}.",
    ]
    return card.card(job.record, signature, sections, bundle=True)
