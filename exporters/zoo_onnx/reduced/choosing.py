"""Which layers take the lower precision: as much of the work as the error allows."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

from zoo_onnx.reduced.layers import Layer

_SLIGHT = 0.01  # of all the work: less is not worth a trial
_SPLITS = 4

Group = tuple[Layer, ...]


def work(layers: Sequence[Layer]) -> float:
    return sum(layer.work for layer in layers)


def choose(layers: Sequence[Layer], error: Callable[[Group], float], budget: float) -> Group:
    """`error` runs the whole pipeline with just these layers lowered."""
    kinds: dict[str, list[Layer]] = defaultdict(list)
    for layer in layers:
        kinds[layer.kind].append(layer)
    if not layers or error(tuple(layers)) <= budget:
        return tuple(layers)
    least = _SLIGHT * work(layers)
    errors = {group: error(group) for group in map(tuple, kinds.values()) if work(group) >= least}

    def fitting() -> list[Group]:
        """The cheapest first. Errors of separate layers add as their squares do."""
        taken: list[Group] = []
        for group in sorted(errors, key=lambda group: errors[group] ** 2 / work(group)):
            if math.hypot(*(errors[other] for other in (*taken, group))) <= budget:
                taken.append(group)
        return taken

    for _ in range(_SPLITS):  # a few layers may be to blame for their kind's error
        taken = fitting()
        left = [g for g in errors if g not in taken and len(g) > 1 and work(g) >= 4 * least]
        if left:
            del errors[group := max(left, key=work)]
            halves = group[: len(group) // 2], group[len(group) // 2 :]
            errors |= {half: error(half) for half in halves}
    taken = fitting()
    while len(taken) > 1 and error(sum(taken, ())) > budget:
        taken.pop()
    return sum(taken, ())
