"""What `--data` names: CUB or COCO, Fashion-MNIST, or a folder of captioned pictures."""

from pathlib import Path

from zoo.plugin import TextInput, ZooError, split_folder
from zoo_dfgan.data.captioned import Captioned
from zoo_dfgan.data.fashion import coloured_fashion
from zoo_dfgan.data.folder import captioned_folder
from zoo_dfgan.data.released import released_layout


def open_data(
    data: str,
    kind: TextInput,
    side: int,
    *,
    training: bool,
    fixed: bool,
    scratch: Path | None = None,
) -> Captioned:
    """The training split, or the other. A plain folder may have only one.

    With `fixed`, `kind` has the vocabulary to use.
    """
    if not data or not (root := Path(data)).is_dir():
        raise ZooError(f"There is no data folder {data}.")
    return (
        released_layout(root, side, training)
        or coloured_fashion(root, kind, side, training)
        or captioned_folder(split_folder(root, training), kind, side, fixed, scratch)
    )
