"""From traced stages to their saved graphs: rewrite, lower the precision, join."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx_ir as ir

from zoo.plugin import Signature, log
from zoo.plugin.exporter import BATCH, PIPELINE, STEP, ExportJob, StageSpec, stage_file
from zoo_onnx import passes
from zoo_onnx.compose import compose
from zoo_onnx.editing import Ops
from zoo_onnx.naming import name_values
from zoo_onnx.passes.cuda_only import expansion
from zoo_onnx.portable import make_portable, tensorrt_faults, without_float64
from zoo_onnx.reduced import reduce
from zoo_onnx.weights import weight_file

CPU_PIPELINE = "model.cpu.onnx"  # where the pipeline has operators that only CUDA runs

_SELF_CONTAINED_BYTES = 2**28  # up to which the pipeline has its own copy of the weights

Models = Mapping[StageSpec, ir.Model]


@dataclass(frozen=True)
class Written:
    reduced_share: float | None  # of the work, if a lower precision was asked for
    twins: tuple[str, ...]  # the stages that have a second graph, for the CPU
    pipeline: str  # the file of the whole pipeline that a CPU runs
    self_contained: bool  # whether that needs no data file


def _name(signature: Signature, models: Models, twins: Models) -> None:
    data = {name for name, spec in signature.tensors().items() if BATCH in spec.shape}
    for stage, model in models.items():
        if stage in twins:
            name_values(twins[stage].graph, stage, data)
        data |= name_values(model.graph, stage, data)


def _rewrite(job: ExportJob, models: Models, scratch: Path) -> tuple[float | None, Models]:
    """Returns the share of the work that is lowered, and any twins."""
    signature, share, twins = job.program.signature, None, {}
    usual = (job.precision, job.target, job.format) == ("fp32", "portable", "onnx")
    late = (job.precision, job.target) == ("int8", "cpu")  # its layers must still be plain ones
    for stage, model in models.items():
        # A stage that reads only options is left as it is: export tries too few of their values.
        on_options = {option.name for option in signature.options}.issuperset(stage.inputs)
        if job.target == "portable" and not on_options and without_float64(model):
            log.info("Stage %s has float64, which only --target cpu or cuda keeps.", stage.name)
        passes.prepare(model, job.target)
        if usual and (twin := passes.cpu_twin(model)):
            twins[stage] = twin
        if not late:
            passes.finish(model, job.target)
    if job.precision != "fp32":
        _name(signature, models, twins)
        with weight_file(scratch) as trial_weights:
            share = reduce(job, models, trial_weights)
    for model in models.values():
        if late:
            passes.finish(model, job.target)
        make_portable(model)
    if job.target == "cuda":
        expanded = {stage: expansion(x, for_any_device=True) for stage, x in models.items()}
        twins = {stage: twin for stage, twin in expanded.items() if twin}
    _name(signature, models, twins)
    return share, twins


def _counting(model: ir.Model, stage: StageSpec) -> ir.Model:
    """A copy that also gives the next step's number, so that a GPU needs nothing from the host."""
    model = model.clone()
    step = model.graph.inputs[stage.inputs.index(STEP)]
    following = Ops(model.graph).Add(step, [1])
    following.name, following.type, following.shape = f"next_{STEP}", step.type, step.shape
    model.graph.outputs.append(following)
    return model


def write_graphs(job: ExportJob, models: Models, folder: Path) -> Written:
    with TemporaryDirectory(dir=folder) as scratch, weight_file(folder) as weights:
        share, twins = _rewrite(job, models, Path(scratch))
        for graphs in (models, twins):
            for stage, model in graphs.items():
                weights.take(model)
                counts = job.target == "cuda" and STEP in stage.inputs
                path = folder / stage_file(stage, graphs is twins)
                ir.save(_counting(model, stage) if counts else model, path)
    pipeline = compose(job.program.signature, list(models.items()))
    if job.target == "portable" and (faults := sorted(set(tensorrt_faults(pipeline)))):
        log.warning("TensorRT will not take this model, which has %s.", ", ".join(faults))
    if expanded := expansion(pipeline):
        ir.save(expanded, folder / CPU_PIPELINE)
    own = {
        tensor.offset: tensor.nbytes
        for graph in pipeline.graphs()
        for value in graph.initializers.values()
        if isinstance(tensor := value.const_value, ir.ExternalTensor)
    }
    if small := sum(own.values()) <= _SELF_CONTAINED_BYTES:
        ir.external_data.load_to_model(pipeline)
    ir.save(pipeline, folder / PIPELINE)
    names = tuple(stage.name for stage in twins)
    return Written(share, names, CPU_PIPELINE if expanded else PIPELINE, small and not expanded)
