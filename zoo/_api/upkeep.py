"""Looking after models that are here: verifying them, and removing pulled ones."""

import os
from pathlib import Path

from zoo._api.load import load
from zoo._formats.manifest import is_bundle
from zoo._store.locate import REGISTRY, Located, ModelName, locate
from zoo._store.slots import Stored, stored_models
from zoo._utils.errors import ZooError, expected_failures


def _replay(folder: Path, device: str) -> str:
    from zoo._bundles.model import BundleModel
    from zoo._inference.parity import known_answer_error

    model = BundleModel(folder, device)
    error = known_answer_error(folder, model.manifest, model.backend.run, model.device)
    return f"hashes match; within {error:.1e} of its known answer on {model.device}"


def _check(folder: Path, stored: Stored | None, device: str) -> str:
    if stored and not stored.pulled:
        raise ZooError("it is not pulled.")
    if stored and (problem := stored.fault()):
        raise ZooError(f"{problem}. Replace it with: zoo pull {stored.name}")
    if is_bundle(folder):
        return _replay(folder, device)
    if stored:
        return "hashes match"
    state = load(folder, device=device).module.state_dict()
    weights = {key: value for key, value in state.items() if hasattr(value, "isfinite")}
    if bad := [key for key, tensor in weights.items() if not tensor.isfinite().all()]:
        raise ZooError(f"{bad[0]} holds NaN or infinity.")
    return "has no hashes; its weights fit its config and are finite"


@expected_failures()
def verify(*models: ModelName, device: str = "auto") -> dict[str, str]:
    """Check models, and say what was checked. Makes no request.

    The error names every model that fails.

    Args:
        models: Names or folders. By default, all that are pulled.
        device: Where a bundle replays its known answer.

    Example:
        zoo.verify()
    """
    everything = (Located(stored.name, stored.folder) for stored in stored_models())
    passed, faults = {}, []
    for located in map(locate, models) if models else everything:
        try:
            stored = located.slot or Stored.at(located.path)
            passed[located.name] = _check(located.path, stored, device)
        except ZooError as error:
            faults.append(f"{located.name}: {error}")
    if faults:
        raise ZooError("\n".join(faults))
    return passed


@expected_failures()
def remove(model: ModelName) -> list[Path]:
    """Delete every pulled copy of a model, and return their folders.

    Only files that pulling made are deleted. The Hub's cache, which other tools share, is not.

    Args:
        model: Its name, or its folder in the store.

    Example:
        zoo.pull("dfgan-fashion")
        zoo.remove("dfgan-fashion")
    """
    name = os.fspath(model).removeprefix(REGISTRY) if isinstance(model, str) else None
    place = os.path.realpath(os.path.expanduser(model))
    copies = [s for s in stored_models() if name == s.name or os.path.realpath(s.folder) == place]
    if not copies:
        if not (slot := locate(model).slot):
            raise ZooError(f"{model} is your own folder, not a pulled model, so it is left alone.")
        if not slot.pulled:
            raise ZooError(f"{model} is not pulled.")
        copies = [slot]
    for stored in copies:
        stored.remove()
    return [stored.folder for stored in copies]
