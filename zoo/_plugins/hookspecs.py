"""The hooks that a plugin may implement. Each may leave out the arguments it does not need.

The first four are asked of every plugin. The others go only to the plugin that declared the
architecture or the format.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import pluggy

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

    from zoo._inference.model import Model
    from zoo._plugins.architecture import Architecture, Claim, Format, Imported, Training
    from zoo._signature.options import Value
    from zoo._signature.signature import Signature

    # These belong to the layers above, which call the hooks. `zoo.plugin` has their classes.
    type ExportJob = Any
    type Recipe = Any
    type Stage = Any

hookspec = pluggy.HookspecMarker("zoo")
hookimpl = pluggy.HookimplMarker("zoo")


class Hooks(Protocol):
    @hookspec
    def zoo_architectures(self) -> Sequence[Architecture]:
        """The architectures that this plugin provides."""

    @hookspec
    def zoo_formats(self) -> Sequence[Format]:
        """The bundle formats that this plugin writes."""

    @hookspec
    def zoo_registries(self) -> Sequence[Path]:
        """Registry files that name this plugin's pretrained models."""

    @hookspec(firstresult=True)
    def zoo_claim(self, files: Sequence[str], read_json: Callable[[str], Any]) -> Claim | None:
        """Whether this plugin can import a foreign repository or folder with these files.

        `read_json` gives a file's content, or None if there is no such file. Import no torch here.
        Raise ZooError for a model of your library that you cannot take, with the reason.
        """

    @hookspec(firstresult=True)
    def zoo_build(self, config: Any) -> Module:
        """The untrained module for a config."""

    @hookspec(firstresult=True)
    def zoo_load_weights(self, module: Module, folder: Path) -> None:
        """Fill every weight of `module` from a model folder, or raise ZooError."""

    @hookspec(firstresult=True)
    def zoo_frozen_weights(self, config: Any, folders: Sequence[Path]) -> Mapping[str, Tensor]:
        """The weights that a registry entry's own file leaves out, by the module's names.

        `folders` hold the verified files of the entry's `frozen` sources, in their order.
        """

    @hookspec(firstresult=True)
    def zoo_export(
        self, module: Module, config: Any, options: Mapping[str, Value]
    ) -> Sequence[Stage]:
        """The stages that compute the signature's outputs, under these export options."""

    @hookspec(firstresult=True)
    def zoo_import(
        self, architecture: str, paths: Sequence[Path], settings: Mapping[str, Any]
    ) -> Imported:
        """Convert foreign files. `settings` are config values that the user gave."""

    @hookspec(firstresult=True)
    def zoo_recipe(
        self, config: Any, training: Training, data: str, start: Module | None, scratch: Path
    ) -> Recipe:
        """How to train on `data`, a path or a name: anew, or from the module `start`.

        `scratch` is a place for caches, which lasts until the run is finished.
        """

    @hookspec(firstresult=True)
    def zoo_fit_sampler(self, module: Module, config: Any, steps: int) -> Any:
        """The config, with a sampler of so few steps that was searched for these weights."""

    @hookspec(firstresult=True)
    def zoo_evaluate(
        self, model: Model, data: str, count: int | None, seed: int, options: Mapping[str, Value]
    ) -> dict[str, float]:
        """Scores on at most `count` items. `model` may be a bundle, so call it, with `options`."""

    @hookspec(firstresult=True)
    def zoo_samples(self, signature: Signature, count: int) -> Sequence[Any] | None:
        """About `count` typical inputs: for a card's picture, and to measure a precision on."""

    @hookspec(firstresult=True)
    def zoo_write_bundle(self, job: ExportJob, folder: Path) -> None:
        """Write and verify a bundle in `folder`, which holds only any assets. Or raise ZooError."""
