"""ONNX Runtime sessions on the device that was asked for, and never silently on another."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnxruntime

from zoo._formats.manifest import DATA_NODE
from zoo._ort.providers import FATAL_ONLY, PROVIDERS, Placement
from zoo._utils.errors import ZooError, summary

# These count as work in any graph: format version 1 marks no nodes, and the runtime fuses some.
_WORK = {"Conv", "ConvTranspose", "FusedConv", "Gemm", "FusedGemm", "MatMul", "LSTM", "Scan"}


class Session:
    """One ONNX file, loaded. With `capture`, a GPU may record its runs and replay them."""

    def __init__(self, path: Path, placement: Placement, capture: bool = False) -> None:
        self.name = path.name
        options = onnxruntime.SessionOptions()
        options.log_severity_level = FATAL_ONLY
        options.intra_op_num_threads = placement.threads or 0
        # Each stage has its own threads. Spinning after a run would starve the next stage's.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if placement.kind != "cpu":
            options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        try:
            providers = placement.providers(options, capture)
            # On a CPU, the fused skip and norm takes five times as long as the two apart.
            unfused = ["SkipLayerNormFusion"] if placement.kind == "cpu" else []
            self.native = onnxruntime.InferenceSession(
                path, options, providers, enable_fallback=0, disabled_optimizers=unfused
            )
        except Exception as error:  # the runtime's exceptions share no base class
            raise ZooError(f"Cannot load {path} on {placement.device}: {summary(error)}") from error
        if placement.provider not in self.native.get_providers():
            raise ZooError(
                f"Cannot run on {placement.device}: its provider did not load. Run: zoo doctor"
            )
        if placement.kind != "cpu" and (stray := self._work_on_cpu()):
            raise ZooError(
                f"Cannot run on {placement.device}: it would leave {', '.join(stray)} in "
                f"{path.name} to the CPU. Export the model again, or use another device."
            )
        self.inputs = [value.name for value in self.native.get_inputs()]
        self.outputs = [value.name for value in self.native.get_outputs()]
        self._run_options = run_options()

    def _work_on_cpu(self) -> list[str]:
        """The runtime gives single nodes to the CPU without a word. Only shapes may be there."""
        parts = self.native.get_provider_graph_assignment_info()
        nodes = (n for part in parts if part.ep_name == PROVIDERS["cpu"] for n in part.get_nodes())
        return sorted({n.op_type for n in nodes if DATA_NODE in n.name or n.op_type in _WORK})

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise ZooError(f"ONNX Runtime failed in {self.name}: {summary(error)}") from error

    def __call__(self, feeds: Mapping[str, Any]) -> list[Any]:
        """Every output, in order. Feeds that the graph does not take are ignored."""
        with self.running():
            taken = {name: feeds[name] for name in self.inputs}
            return list(self.native.run(self.outputs, taken, self._run_options))


def run_options(recording: int = -1, wait: bool = True) -> Any:
    """`recording` numbers the GPU graph to capture or replay; -1 is none. `wait` is for the GPU."""
    options = onnxruntime.RunOptions()
    options.log_severity_level = FATAL_ONLY
    options.add_run_config_entry("gpu_graph_id", str(recording))
    options.add_run_config_entry("disable_synchronize_execution_providers", str(int(not wait)))
    return options
