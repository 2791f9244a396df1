"""How stages connect by name, and the loop that runs them in any back end."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Protocol

from msgspec import Meta, Struct

from zoo._signature.signature import STEP, Signature

Tick = Callable[[], object]


class StageSpec(Struct, frozen=True, omit_defaults=True):
    """The tensors that a stage reads and writes. Writing to an existing name replaces it.

    With `repeat`, the name of an integer graph option, the stage runs that many times. It may
    then read `step`, and it hands each of its outputs to its own next iteration.
    """

    name: Annotated[str, Meta(pattern=r"^\w+$")]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    repeat: str | None = None

    def iterations(self, values: Mapping[str, Any]) -> int:
        return int(values[self.repeat]) if self.repeat else 1


class Backend(Protocol):
    """Runs single stages on its own type of tensor."""

    stages: Sequence[StageSpec]

    def upload(self, array: Any) -> Any: ...
    def download(self, tensor: Any) -> Any: ...
    def call(self, stage: StageSpec, tensors: Sequence[Any]) -> Sequence[Any]: ...


def check_stages(signature: Signature, stages: Sequence[StageSpec]) -> None:
    """Raise ValueError unless every tensor is written before it is read."""
    tensors = set(signature.tensors())
    counts = {o.name for o in signature.graph_options if isinstance(o.default, int)}
    if len({stage.name for stage in stages}) < len(stages):
        raise ValueError("two stages have the same name")
    for stage in stages:
        if missing := set(stage.inputs) - tensors - ({STEP} if stage.repeat else set()):
            raise ValueError(f"stage {stage.name!r} reads {sorted(missing)}, which nothing wrote")
        if stage.repeat and stage.repeat not in counts:
            raise ValueError(f"stage {stage.name!r} must repeat by an integer graph option")
        if stage.repeat and not set(stage.outputs) <= set(stage.inputs):
            raise ValueError(f"stage {stage.name!r} repeats, so it must read all that it writes")
        if taken := set(stage.outputs) & {STEP, *signature.tensors()}:
            raise ValueError(f"stage {stage.name!r} overwrites the input {sorted(taken)}")
        tensors.update(stage.outputs)
    if missing := set(signature.result_tensors) - (
        tensors - {o.name for o in signature.graph_options}
    ):
        raise ValueError(f"no stage writes {sorted(missing)}")
    pictures = {output.name for output in signature.outputs if output.exact != output.name}
    if taken := pictures & set(signature.tensors()):
        raise ValueError(f"the pictures {sorted(taken)} have the name of an input")


def needed(stages: Sequence[StageSpec], wanted: Sequence[str]) -> list[StageSpec]:
    """The stages that the `wanted` tensors depend on."""
    names, kept = set(wanted), []
    for stage in reversed(stages):
        if not names.isdisjoint(stage.outputs):
            names.update(stage.inputs)
            kept.append(stage)
    return kept[::-1]


def run_stage(
    backend: Backend, stage: StageSpec, tensors: dict[str, Any], count: int, tick: Tick
) -> None:
    """Run a stage so many times, and put what it writes in `tensors`."""
    import numpy as np

    for iteration in range(count):
        if STEP in stage.inputs:
            tensors[STEP] = backend.upload(np.array([iteration], dtype=np.int64))
        results = backend.call(stage, [tensors[name] for name in stage.inputs])
        tensors.update(zip(stage.outputs, results, strict=True))
        tick()


def execute(
    backend: Backend, feeds: Mapping[str, Any], wanted: Sequence[str], tick: Tick = lambda: None
) -> dict[str, Any]:
    """The `wanted` tensors, from the NumPy arrays in `feeds`. Only the stages they need are run."""
    tensors = {name: backend.upload(array) for name, array in feeds.items()}
    for stage in needed(backend.stages, wanted):
        run_stage(backend, stage, tensors, stage.iterations(feeds), tick)
    return {name: backend.download(tensors[name]) for name in wanted}
