"""Loading and building models. Each function imports its back end only when it is called."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from zoo._api.arguments import check_counts
from zoo._formats.manifest import is_bundle
from zoo._inference.model import Model
from zoo._plugins.blueprint import Blueprint
from zoo._store.locate import ModelName, locate
from zoo._utils.errors import ZooError, expected_failures, unknown

if TYPE_CHECKING:
    from zoo._torch.model import TorchModel

_PRECISIONS = ("fp32", "bf16", "fp16")


@expected_failures()
def load(
    model: ModelName,
    *,
    device: str = "auto",
    precision: str | None = None,
    threads: int | None = None,
    max_batch: int | None = None,
    provider_options: Mapping[str, Any] | None = None,
) -> Model:
    """Load a model, pulling it if need be. A bundle runs without torch.

    Args:
        model: A registry name, `hf:OWNER/REPO[@REVISION]`, or a folder.
        device: `auto`, `cpu` or `cuda[:N]`; for a bundle, also `openvino`, `tensorrt[:N]` or
            `webgpu`.
        precision: In PyTorch: `fp32`, or `bf16` or `fp16`, which are quicker on a GPU.
        threads: CPU threads. In PyTorch, this is for the whole process.
        max_batch: How many items run at once. The default suits the model's memory use.
        provider_options: For a bundle: options of ONNX Runtime's execution provider.

    Example:
        model = zoo.load("dit-fashion", device="cpu")
    """
    check_counts(threads=threads, max_batch=max_batch)
    if precision not in (None, *_PRECISIONS):
        raise unknown("precision", precision, _PRECISIONS)
    folder = locate(model).folder()
    if is_bundle(folder):
        if precision:
            raise ZooError(
                "A bundle has its own precision. Choose one with: zoo export --precision"
            )
        from zoo._bundles.model import BundleModel

        return BundleModel(folder, device, threads, max_batch, provider_options)
    if provider_options:
        raise ZooError("provider_options are ONNX Runtime's, so they need a bundle.")
    from zoo._torch.model import TorchModel

    return TorchModel.load(folder, device, threads, max_batch, precision or "fp32")


@expected_failures()
def build(preset: str, *, device: str = "auto", **settings: Any) -> TorchModel:
    """An untrained model of a preset.

    Args:
        preset: Its name, as `zoo plugins` shows it.
        device: `auto`, `cpu` or `cuda[:N]`.
        settings: Changes to its config.

    Example:
        untrained = zoo.build("dit-s-8", depth=2)
    """
    blueprint = Blueprint.of_preset(preset, settings)
    from zoo._torch.model import TorchModel

    return TorchModel.fresh(blueprint, device)
