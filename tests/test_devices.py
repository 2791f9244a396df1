"""Bundles on GPUs. WebGPU runs on a software Vulkan driver; CUDA needs the real thing."""

import re
import shutil
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime
import pytest
import torch
from packaging.requirements import Requirement

import zoo
from helpers import CAPTIONS, PICTURES, TINY_MODELS, python, tiny_dit
from zoo import plugin
from zoo._ort import providers
from zoo._ort.memory import Memory
from zoo._ort.providers import Obstacle, Placement
from zoo._ort.resident import ResidentStage
from zoo._ort.runners import DeviceRunner
from zoo.plugin.exporter import StageSpec, rms_error

INPUTS = {"dit": [1, 7], "gan": CAPTIONS, "slots": PICTURES[:2]}


@pytest.fixture(params=["webgpu", "cuda", "tensorrt"])
def gpu(request, required):
    if obstacle := Placement(request.param).obstacle():
        (required if request.param == "webgpu" else pytest.skip)(obstacle.cause)
    return request.param


@pytest.fixture(scope="module")
def portable(tmp_path_factory):
    folder = tmp_path_factory.mktemp("portable")
    return {name: zoo.export(make(), folder / name) for name, make in TINY_MODELS.items()}


def agree(found, expected, tolerance):
    for name, array in expected.items():
        slack = 0.01 if array.dtype == np.uint8 else 0
        assert rms_error(found[name], array) < tolerance + slack, name


@pytest.mark.parametrize("name", INPUTS)
def test_a_gpu_agrees_with_the_cpu(gpu, portable, name):
    """Later calls replay a recording, with other inputs than it was made on."""
    there, here = (zoo.load(portable[name], device=device) for device in (gpu, "cpu"))
    assert there.device.startswith(gpu)
    inputs = INPUTS[name]
    for seed, given in enumerate([inputs, inputs, inputs[::-1], inputs[:1], inputs]):
        agree(there(given, seed=seed), here(given, seed=seed), 1e-3)
    assert f"on {gpu}" in zoo.verify(portable[name], device=gpu).popitem()[1]


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.slow
def test_float16_arithmetic_is_within_its_tolerance(gpu, cuda_bundles, name):
    found = zoo.load(cuda_bundles(name), device=gpu)(INPUTS[name], seed=3)
    agree(found, TINY_MODELS[name]()(INPUTS[name], seed=3), 0.02)


def test_tensors_stay_on_the_device_and_steps_are_replayed(gpu, portable, monkeypatch):
    model = zoo.load(portable["dit"], device=gpu)
    runner, kinds = model.backend, []
    call = runner.call

    def watched(stage, tensors):
        if stage.name in ("denoise", "decode"):
            kinds.append(tensors[stage.inputs.index("latents")].device_name())
        return call(stage, tensors)

    monkeypatch.setattr(runner, "call", watched)
    model([1, 2], steps=4)
    assert len(kinds) == 5 and "cpu" not in kinds
    (denoise,) = (session for stage, session in runner.sessions.items() if stage.repeat)
    assert len(denoise.recordings) == (gpu == "cuda")  # WebGPU records no arithmetic on shapes


def test_a_replay_reads_its_new_inputs(gpu):
    text = """<ir_version: 10, opset_import: ["": 18]>
        step (float[n, 4] x, float gain) => (float[n, 4] y) { t = Tanh(x) y = Mul(t, gain) }"""
    onnx.save(onnx.parser.parse_model(text), "step.onnx")
    memory = Memory(Placement(gpu))
    stage = ResidentStage(Path("step.onnx"), Placement(gpu), memory)
    for rows in (2, 3, 2, *range(4, 14)):
        expected = np.random.RandomState(rows).standard_normal((rows, 4)).astype(np.float32)
        x = memory.upload(expected)
        for gain in np.float32([1.5, 2, 0.5, 3]):
            (x,) = stage([x, np.array(gain)])
            expected = np.tanh(expected) * gain
        assert rms_error(memory.download(x), expected) < 1e-4
    assert len(stage.recordings) == (0 if gpu == "tensorrt" else 8)


def test_a_loops_steps_are_queued_replays_with_no_copy_between_them(gpu, monkeypatch):
    text = """<ir_version: 10, opset_import: ["": 18]>
        turn (float[3, 4] table, int64[1] step, float[n, 4] x) => (float[n, 4] y, int64[1] next) {
            row = Gather(table, step) t = Tanh(x) y = Add(t, row)
            one = Constant<value = int64[1] {1}>() next = Add(step, one) }"""
    onnx.save(onnx.parser.parse_model(text), "stage-turn.onnx")
    noise, count = plugin.Noise("x", (4,)), plugin.Option("steps", 3, "Steps.")
    signature = plugin.Signature(
        plugin.ArrayInput("table", (4,)), (plugin.ArrayOutput("x", (4,)),), (noise,), (count,)
    )
    stage = StageSpec("turn", ("table", "step", "x"), ("x",), "steps")
    runner, fill, copies = DeviceRunner(Path(), signature, [stage], Placement(gpu)), Memory.fill, []
    monkeypatch.setattr(Memory, "fill", lambda *given: copies.append(1) or fill(*given))
    counts = []
    for seed, steps in enumerate([3, 2, 3, 3]):
        table, x = np.split(np.random.RandomState(seed).randn(5, 4).astype(np.float32), [3])
        copies.clear()
        found = runner.run({"table": table, "x": x, "steps": np.array(steps)})["x"]
        counts.append(len(copies))
        for row in table[:steps]:
            x = np.tanh(x) + row
        assert rms_error(found, x) < 1e-4
    if gpu != "tensorrt":
        assert len(set(counts)) == 1 and all(runner.sessions[stage].loops.values())


def test_options_change_between_replays_and_threads_share_a_model(gpu, portable):
    there, here = (zoo.load(portable["dit"], device=device) for device in (gpu, "cpu"))
    calls = [{"seed": i, "steps": 3 + i % 2, "guidance": (1, 2, 5)[i % 3]} for i in range(9)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda options: there([3, 4], **options), calls))
    for found, options in zip(results, calls, strict=True):
        agree(found, here([3, 4], **options), 1e-3)


def test_a_step_whose_shapes_follow_its_values_is_not_replayed(gpu):
    model, settings = tiny_dit(), {"guided_from": 0.2, "guided_to": 0.6, "sampler": "unipc"}
    bundle = zoo.load(zoo.export(model, "bundle", settings=settings), device=gpu)
    agree(bundle([1, 2], seed=0, guidance=4), model([1, 2], seed=0, guidance=4, **settings), 1e-3)


def test_a_bundle_of_format_1_runs(gpu):
    v1 = Path(__file__).parent / "formats" / "v1"
    found = zoo.load(v1 / "bundle", device=gpu)(["dark", "light"], seed=0)["latents"]
    assert rms_error(found, np.load(v1 / "result.npz")["latents"]) < 1e-3


@pytest.mark.parametrize("gpu", ["webgpu"], indirect=True)
def test_work_that_would_fall_to_the_cpu_is_an_error(gpu, portable):
    graph = onnx.load(portable["dit"] / "stage-denoise.onnx").graph
    name = next(node.name for node in graph.node if node.op_type == "Softmax")
    with pytest.raises(zoo.ZooError, match=r"leave Softmax in stage-denoise\.onnx to the CPU"):
        zoo.load(portable["dit"], device=gpu, provider_options={"forceCpuNodeNames": name})


def required_by(requirements):
    """The installed distributions that these requirements bring, however indirectly."""
    pending, seen = [(text, "") for text in requirements], set()
    while pending:
        text, extra = pending.pop()
        wanted = Requirement(text)
        if not wanted.marker or wanted.marker.evaluate({"extra": extra}):
            for pair in {(wanted.name, extra) for extra in ("", *wanted.extras)} - seen:
                seen.add(pair)
                pending += [(text, pair[1]) for text in metadata.requires(pair[0]) or []]
    return {name for name, _ in seen}


def test_a_plain_install_has_all_that_the_cuda_provider_loads():
    provider = Path(onnxruntime.__file__).parent / "capi" / "libonnxruntime_providers_cuda.so"
    if not provider.exists() or not torch.version.cuda:
        pytest.skip("this is not the plain install for Linux")
    listed = subprocess.run(["ldd", provider], capture_output=True, text=True, check=True).stdout
    linked = set(re.findall(r"^\s*(lib(?:cu|nv)\S+)", listed, re.M)) - {"libcuda.so.1"}  # driver
    assert "libcublas.so.13" in linked
    needed = linked | {"libcudnn.so.9", "libcufft.so.12", "libnvrtc.so.13"}  # opened on first use
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    brought = required_by(project["dependencies"])
    assert needed <= {file.name for name in brought for file in metadata.files(name)}
    loaded = python(
        "from zoo._ort.providers import library_obstacle; assert not library_obstacle('cuda');"
        "print(open('/proc/self/maps').read())"
    )
    assert needed <= set(re.findall(r"/nvidia/\S+/(\S+)", loaded))


@pytest.fixture
def pretend(monkeypatch):
    """A driver that sees a GPU, on a machine that has none, and libraries that nobody has."""
    if providers.driver():
        pytest.skip("there is a real driver")
    for module in ("zoo._ort.providers", "zoo._bundles.devices"):
        monkeypatch.setattr(f"{module}.driver", lambda: (1, 13.0))
    monkeypatch.setattr(providers, "_LIBRARY", "lib{}.so.{}.absent")


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_missing_libraries_are_named(pretend, tiny_bundle, device, capfd):
    with pytest.raises(zoo.ZooError, match=r"libcublas\.so\.13.*cannot be loaded.*pip install"):
        zoo.load(tiny_bundle, device=device)
    with pytest.raises(zoo.ZooError, match="sees 1 GPUs"):
        zoo.load(tiny_bundle, device=f"{device}:1")
    assert capfd.readouterr() == ("", "")


def test_a_provider_that_does_not_load_is_an_error(pretend, tiny_bundle, monkeypatch):
    monkeypatch.setattr(providers, "library_obstacle", lambda kind: None)
    with pytest.raises(zoo.ZooError, match="cuda:0"):
        zoo.load(tiny_bundle, device="cuda")


def test_auto_says_why_it_passes_over_a_gpu(pretend, tiny_bundle, cli):
    said = cli("run", tiny_bundle, "bag", "--steps", 2).stderr
    assert "Using the CPU. Cannot run on cuda:0: lib" in said
    assert "Ran on cpu" in said


def test_tensorrt_keeps_each_bundles_engines_apart(portable, tiny_bundle, monkeypatch, home):
    asked = []

    def refuse(path, options, providers, **_):
        asked.append(providers)
        raise RuntimeError("no GPU")

    monkeypatch.setattr(Placement, "obstacle", lambda self: None)
    monkeypatch.setattr(onnxruntime, "InferenceSession", refuse)
    for bundle in (portable["gan"], shutil.copytree(portable["gan"], "moved"), portable["slots"]):
        with pytest.raises(zoo.ZooError, match="no GPU"):
            zoo.load(bundle, device="tensorrt")
    assert [name for name, _ in asked[0]] == ["TensorrtExecutionProvider", "CUDAExecutionProvider"]
    first, moved, other = (Path(providers[0][1]["trt_engine_cache_path"]) for providers in asked)
    assert first == moved != other and first.is_relative_to(home) and first.is_dir()
    assert asked[0][0][1]["trt_engine_cache_enable"]


def test_devices_that_do_not_suit(tiny_folder, tiny_bundle, monkeypatch):
    with pytest.raises(zoo.ZooError, match="webgpu runs bundles"):
        zoo.load(tiny_folder, device="webgpu")
    with monkeypatch.context() as patch, pytest.raises(zoo.ZooError, match="extra 'openvino'"):
        patch.setattr("zoo._openvino.engine.is_installed", lambda: False)
        zoo.load(tiny_bundle, device="openvino")
    bundle = zoo.export(tiny_folder, "bundle", target="cpu")
    monkeypatch.setattr(Placement, "obstacle", lambda self: None)
    with pytest.raises(zoo.ZooError, match=r"for the CPU.*--target cuda"):
        zoo.load(bundle, device="cuda")
    monkeypatch.setattr(Placement, "obstacle", lambda self: Obstacle("no GPU", "buy one"))
    with pytest.raises(zoo.ZooError, match="Cannot run on webgpu: no GPU"):
        zoo.load(bundle, device="webgpu")


def test_doctor_tries_each_provider_and_gives_fixes(pretend, cli):
    checks = {check["name"]: check for check in zoo.doctor()}
    assert checks["cpu"]["ok"] and checks["NVIDIA driver"]["ok"] and checks["onnxruntime"]["ok"]
    assert checks["webgpu"]["ok"] == (not Placement("webgpu").obstacle())
    assert not checks["cuda"]["ok"] and "[cuda,cudnn]" in checks["CUDA libraries"]["fix"]
    assert "libcublas" in cli("doctor").stdout


def test_doctor_finds_clashing_wheels(tmp_path, monkeypatch, cli):
    info = tmp_path / "onnxruntime_directml-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: onnxruntime-directml\nVersion: 1.0\n")
    (info / "top_level.txt").write_text("onnxruntime\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "pip uninstall onnxruntime-directml onnxruntime" in cli("doctor", fails=True).stdout
