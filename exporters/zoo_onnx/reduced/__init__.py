"""Lower precisions. Each is applied to the layers where its measured error is small."""

import math
from collections.abc import Mapping

import onnx_ir as ir

from zoo.plugin import log, progress
from zoo.plugin.exporter import ExportJob, StageSpec
from zoo_onnx.cases import calibration_feeds, without_samples
from zoo_onnx.limits import promised
from zoo_onnx.reduced import fp16, int8, nncf
from zoo_onnx.reduced.choosing import Group, choose, work
from zoo_onnx.reduced.layers import Layer, Seen
from zoo_onnx.reduced.trials import Trials
from zoo_onnx.weights import WeightFile

_WORTHWHILE = 0.2  # of the work. With less in int8, its extra nodes cost more than it saves.
_BUDGET = 0.4  # of the tolerance. The rest is for other inputs, and other hardware.


def reduce(job: ExportJob, models: Mapping[StageSpec, ir.Model], scratch: WeightFile) -> float:
    """Lower the stages in place, and return the share of their layers' work that is lowered."""
    method = {"fp16": fp16, "int8": int8}[job.precision]
    by_nncf = job.target == "openvino"
    public = None if by_nncf or method is fp16 else without_samples(job)
    trials = Trials(job.program.signature, models, calibration_feeds(job), scratch)
    made_up = public and Trials(job.program.signature, models, calibration_feeds(public), scratch)
    for model in models.values():
        scratch.take(model)
    job.release()
    log.info("Measuring the values' ranges")
    seen: dict[StageSpec, Seen] = {}
    every: list[Layer] = []
    for stage, model in models.items():
        seen[stage], layers = trials.observe(stage, [] if by_nncf else method.probes(model))
        every += layers
    if made_up:  # the ranges of a first layer's channels would be a picture of the samples
        for stage, model in models.items():
            seen[stage] = {**seen[stage], **made_up.observe(stage, int8.channel_probes(model))[0]}
    names = {n.name for model in models.values() for n in model.graph if method.is_eligible(n)}
    eligible = [layer for layer in every if layer.name in names]
    if job.precision == "int8" and work(eligible) < _WORTHWHILE * work(every):
        eligible = []

    def lowered(stage: StageSpec, model: ir.Model, group: Group, trial: bool) -> ir.Model:
        names = {layer.name for layer in group}
        if by_nncf:
            nncf.lower(model, names, trials.runs[stage], scratch.folder)
        else:
            method.lower(model, names, seen[stage], trial)
        return model

    with progress(f"Trying layers in {job.precision}", 0, "trial") as bar:

        def error(group: Group) -> float:
            stages = {layer.stage for layer in group}
            bar.update()
            found = trials.error({s: lowered(s, models[s].clone(), group, True) for s in stages})
            log.debug("%d layers, from %s: error %.2g", len(group), group[0].kind, found)
            return found

        chosen = choose(eligible, error, _BUDGET * promised(job).tolerance)
    for stage, model in models.items():
        lowered(stage, model, chosen, False)
    share = work(chosen) / max(work(every), 1)
    done = f"{len(chosen)} of {len(every)} layers, with {math.floor(100 * share)}% of their work"
    (log.info if chosen else log.warning)("In %s: %s", job.precision, done)
    return share
