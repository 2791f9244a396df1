"""What `zoo run` and `zoo.stream` both check, before a download or a slow load."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from zoo._images.zoom import check_zoom
from zoo._signature.options import Value
from zoo._signature.signature import Signature, select
from zoo._store.locate import Located, ModelName, locate


@dataclass(frozen=True)
class Checked:
    located: Located
    signature: Signature
    options: dict[str, Value]  # all of them, with their defaults filled in
    keywords: dict[str, Any]  # for each call: those, and any choice of outputs


def checked_run(
    model: ModelName,
    settings: Mapping[str, Any],
    zoom: int,
    attention: bool,
    outputs: Sequence[str] | None,
) -> Checked:
    located = locate(model)
    signature = select(located.outline()[1], settings)
    signature = signature if outputs is None else signature.only(outputs)
    check_zoom(zoom)
    if attention:
        signature.detailed_output()
    options = signature.values(settings)
    return Checked(located, signature, options, options | ({"outputs": outputs} if outputs else {}))
