"""Running changed stages on sample inputs, to see their values and their errors."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx_ir as ir

from zoo.plugin import Signature
from zoo.plugin.exporter import Placement, Session, StageSpec, execute, rms_error
from zoo_onnx.cases import Arrays
from zoo_onnx.editing import Ops
from zoo_onnx.passes.cuda_only import expansion
from zoo_onnx.reduced.layers import Layer, Probe, Seen, layer, products
from zoo_onnx.weights import WeightFile


class _Backend:
    """One stage on the CPU. It keeps whatever the graph gives beyond the stage's own outputs."""

    def __init__(self, stage: StageSpec, session: Session) -> None:
        self.stages: Sequence[StageSpec] = [stage]
        self.session = session
        self.extras: list[list[np.ndarray]] = []
        self.runs: list[Arrays] = []

    def upload(self, array: np.ndarray) -> np.ndarray:
        return array

    download = upload

    def call(self, stage: StageSpec, tensors: Sequence[np.ndarray]) -> list[np.ndarray]:
        self.runs.append(dict(zip(stage.inputs, tensors, strict=True)))
        results = self.session(self.runs[-1])
        self.extras.append(results[len(stage.outputs) :])
        return results[: len(stage.outputs)]


class Trials:
    """`weights` is in a scratch folder. One stage is loaded at a time."""

    def __init__(
        self,
        signature: Signature,
        models: Mapping[StageSpec, ir.Model],
        feeds: Arrays,
        weights: WeightFile,
    ) -> None:
        self._signature, self._models = signature, models
        self._weights, self._path = weights, weights.folder / "trial.onnx"
        self._tensors = feeds  # after the stages that were observed so far, in float32
        self._before: dict[StageSpec, Arrays] = {}
        self.runs: dict[StageSpec, list[Arrays]] = {}  # an observed stage's inputs, each time

    def _run(self, stage: StageSpec, model: ir.Model, tensors: Arrays) -> tuple[Arrays, _Backend]:
        self._weights.take(model)
        ir.save(expansion(model) or model, self._path)
        backend = _Backend(stage, Session(self._path, Placement()))
        return {**tensors, **execute(backend, tensors, stage.outputs)}, backend

    def observe(self, stage: StageSpec, probes: Sequence[Probe]) -> tuple[Seen, list[Layer]]:
        """Run the next stage as it is. Each stage is observed once, in order."""
        model = self._models[stage].clone()
        op, values = Ops(model.graph), ir.convenience.create_value_mapping(model.graph)
        nodes = products(model)
        asked = [op.Cast(op.Size(node.outputs[0]), to=ir.DataType.FLOAT) for node in nodes]
        for name, axes in probes:
            asked += [f(values[str(name)], axes, keepdims=0) for f in (op.ReduceMin, op.ReduceMax)]
        for value in asked:
            value.dtype = ir.DataType.FLOAT
        model.graph.outputs.extend(asked)
        self._before[stage] = self._tensors
        self._tensors, backend = self._run(stage, model, self._tensors)
        self.runs[stage] = backend.runs
        columns = (
            np.array([x.ravel() for x in each]) for each in zip(*backend.extras, strict=True)
        )
        items = len(self._tensors[self._signature.input.name])
        layers = [layer(stage, node, next(columns), items) for node in nodes]
        return {probe: (next(columns), next(columns)) for probe in probes}, layers

    def error(self, changed: Mapping[StageSpec, ir.Model]) -> float:
        """The worst output's error against float32, with these stages in place of the others."""
        stages = list(self._models)
        stages = stages[min(map(stages.index, changed)) :]
        tensors = self._before[stages[0]]
        for stage in stages:
            tensors, _ = self._run(stage, changed.get(stage) or self._models[stage], tensors)
        names = [output.exact for output in self._signature.outputs]
        worst = np.max([rms_error(tensors[name], self._tensors[name]) for name in names])
        return float(np.nan_to_num(worst, nan=np.inf))
