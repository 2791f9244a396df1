"""What a program takes and gives, known without building it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta, Struct, structs

from zoo._signature.boxes import THRESHOLD, BoxesOutput
from zoo._signature.image_input import ImageInput
from zoo._signature.inputs import BATCH, Noise, TensorSpec
from zoo._signature.objects import ObjectsOutput
from zoo._signature.options import Option, Value
from zoo._signature.outputs import (
    ArrayOutput,
    ClassesOutput,
    ImageOutput,
    MasksOutput,
    Output,
    VectorOutput,
)
from zoo._signature.several import Several, Single
from zoo._signature.text import AttentionOutput
from zoo._utils.errors import ZooError, unknown

if TYPE_CHECKING:
    import numpy as np

STEP = "step"  # the tensor that counts a repeated stage's iterations from 0: int64 [1]
_COMMAND = {"seed", "device", "help", "output", "model", "threads", "zoom", "json", "attention"}
_RESERVED = {STEP, BATCH, *_COMMAND}
_Drawn = ImageOutput | MasksOutput | AttentionOutput | ObjectsOutput | BoxesOutput
_Output = _Drawn | ClassesOutput | VectorOutput | ArrayOutput
_threads = threading.local()
_THRESHOLD = Option(THRESHOLD, 0.5, "The score above which a box counts.", "host", 0, 1)


class Signature(Struct, frozen=True):
    """What a model takes and gives. The names in it are the tensors that stages read and write.

    Args:
        input: The kind of each item. Or a tuple of kinds, for a model of several inputs: an item
            is then a tuple in that order, or a mapping by their names.
        outputs: The kinds of the result's arrays.
        noise: What is drawn from the seed.
        options: The scalars that steer a call.
        max_batch: How many items run at once, unless the user says otherwise.
        max_item_steps: The most items times iterations in a batch, where memory grows with both.

    Example:
        Signature(
            input=(ImageInput("pixels", 64, 64), Label("style", ("ink", "oil"))),
            outputs=(ImageOutput("image", (64, 64, 3), source="painted"),),
        )
    """

    input: Single | Several
    outputs: Annotated[tuple[_Output, ...], Meta(min_length=1)]
    noise: tuple[Noise, ...] = ()
    options: tuple[Option, ...] = ()
    max_batch: Annotated[int, Meta(ge=1)] = 8
    max_item_steps: Annotated[int, Meta(ge=1)] | None = None

    def __post_init__(self) -> None:
        given: Any = self.input
        if isinstance(given, tuple | list):
            kind = Several(given[0].name, tuple(given)) if len(given) > 1 else given[0]
            structs.force_setattr(self, "input", kind)
        for boxes in (output for output in self.outputs if isinstance(output, BoxesOutput)):
            self._complete_for(boxes)
        keywords = [*(noise.name for noise in self.noise), *(o.name for o in self.options)]
        names = [*self.input.tensors(), *keywords]
        if len(set(names)) < len(names) or _RESERVED.intersection(keywords):
            raise ValueError(f"names must differ, and avoid {sorted(_RESERVED)}: {names}")
        known = {None, *self.input.tensors(), *(output.name for output in self.outputs)}
        if any(getattr(output, "over", None) not in known for output in self.outputs):
            raise ValueError("an output is drawn over a picture that is no input or output")
        counts = {option.name for option in self.options if isinstance(option.default, int)}
        numbers = [option.name for option in self.options if not isinstance(option.default, str)]
        for noise in self.noise:
            if any(isinstance(axis, str) and axis not in counts for axis in noise.shape):
                raise ValueError(f"a named axis of {noise.name!r} needs an integer option")
            if noise.scale not in (None, *numbers):
                raise ValueError(f"the scale of {noise.name!r} needs a numeric option")

    def _complete_for(self, boxes: BoxesOutput) -> None:
        if boxes.over not in [kind.name for kind in self.photos]:
            raise ValueError(f"{boxes.name!r} must be over an ImageInput with photo=True")
        shapes = {output.name: output.shape for output in self.outputs}
        if shapes.get(boxes.scores) != (boxes.shape[0], len(boxes.names)):
            raise ValueError(f"{boxes.name!r} needs an output {boxes.scores!r} of [rows, classes]")
        if all(option.name != THRESHOLD for option in self.options):
            structs.force_setattr(self, "options", (*self.options, _THRESHOLD))

    @property
    def photos(self) -> list[ImageInput]:
        """The inputs whose originals are kept."""
        return [kind for kind in self.input.parts if isinstance(kind, ImageInput) and kind.photo]

    def with_assets(self, assets: Mapping[str, bytes]) -> Signature:
        if not self.input.assets:
            return self
        return structs.replace(self, input=self.input.with_assets(assets))

    def only(self, names: str | Iterable[str]) -> Signature:
        """With these outputs, and those that they are drawn over or read with."""
        outputs = {output.name: output for output in self.outputs}
        wanted: list[Any] = list(names) if isinstance(names, list | tuple | set) else [names]
        if not wanted:
            raise ZooError(f"Name at least one output: {', '.join(outputs)}.")
        for name in wanted:
            if not isinstance(name, str) or name not in outputs:
                raise unknown("output", name, outputs)
        wanted += [
            getattr(outputs[name], key, None) for name in wanted for key in ("over", "scores")
        ]
        return structs.replace(self, outputs=tuple(o for o in self.outputs if o.name in wanted))

    def detailed_output(self) -> Output:
        """The one that is drawn when the user asks for attention."""
        for output in self.outputs:
            if output.has_details(self.input):
                return output
        raise ZooError("This model has no word attention to draw.")

    @property
    def graph_options(self) -> list[Option]:
        return [option for option in self.options if option.scope == "graph"]

    @property
    def result_tensors(self) -> list[str]:
        """What a run hands back: the outputs, then the floats that they were rounded from."""
        names = [output.name for output in self.outputs]
        return list(dict.fromkeys([*names, *(output.exact for output in self.outputs)]))

    def tensors(self) -> dict[str, TensorSpec]:
        """Every tensor that exists before the first stage."""
        frozen = {option.name: option.default for option in self.options if option.frozen}
        specs = self.input.tensors()
        for noise in self.noise:
            axes = (int(frozen[axis]) if axis in frozen else axis for axis in noise.shape)
            specs[noise.name] = TensorSpec("float32", (BATCH, *axes))
        for option in self.graph_options:
            whole = isinstance(option.default, int)
            specs[option.name] = TensorSpec("int64" if whole else "float32", (), option.bounds)
        return specs

    def check(self, given: Mapping[str, Any]) -> dict[str, Value]:
        """The options in `given`, checked. None stands for the default."""
        options = {option.name: option for option in self.options}
        for name in given:
            if name not in options:
                raise unknown("option", name, [*options, *(noise.name for noise in self.noise)])
        return {name: options[name].check(v) for name, v in given.items() if v is not None}

    def values(self, given: Mapping[str, Any]) -> dict[str, Value]:
        return {option.name: option.default for option in self.options} | self.check(given)

    def host_feeds(
        self, seed: int, items: Sequence[int], options: Mapping[str, Value]
    ) -> dict[str, np.ndarray]:
        """The graph options, and the noise of the items of these numbers."""
        return self.stream_feeds([(seed, item) for item in items], options)

    def stream_feeds(
        self, streams: Sequence[tuple[int, int]], options: Mapping[str, Value]
    ) -> dict[str, np.ndarray]:
        """The same, with each item's own seed beside its number."""
        import numpy as np

        specs = self.tensors()
        feeds = {o.name: np.array(options[o.name], specs[o.name].dtype) for o in self.graph_options}
        if not self.noise:
            return feeds
        if not hasattr(_threads, "stream"):  # making one takes far longer than seeding it
            _threads.stream = np.random.RandomState(0)
        stream, draws = _threads.stream, []
        for seed, item in streams:
            stream.seed([seed, item])
            draws.append([noise.draw(stream, options) for noise in self.noise])
        for noise, column in zip(self.noise, zip(*draws, strict=True), strict=True):
            feeds[noise.name] = np.array(column, dtype=np.float32)
        return feeds


# Gives the signature for the export options that the user chose.
Describe = Callable[[Mapping[str, Value]], Signature]


def select(describe: Describe, given: Mapping[str, Any]) -> Signature:
    """The signature under the export options in `given`. Other defaults may follow from them."""
    base = describe({})
    exported = {option.name for option in base.options if option.scope == "export"}
    chosen = base.check({name: value for name, value in given.items() if name in exported})
    return describe(chosen) if chosen else base


def narrowed(signature: Signature, given: dict[str, Any]) -> Signature:
    """With only the "outputs" that it takes out of `given`. An option of that name comes first."""
    if "outputs" not in given or any(option.name == "outputs" for option in signature.options):
        return signature
    names = given.pop("outputs")
    return signature if names is None else signature.only(names)
