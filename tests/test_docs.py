"""The manual's programs run as printed."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
from inspect import getdoc
from pathlib import Path

import numpy as np
import pytest

import zoo
from helpers import own_pictures
from serving import served

ROOT = Path(__file__).parents[1]


def block(page, language, index=0):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)[index]


@pytest.mark.parametrize("page", ["README.md", "docs/usage.md"])
def test_the_python_examples(page):
    exec(block(page, "python"), {})
    assert Path("out.png").is_file()


def test_the_readmes_program_for_plain_onnx_runtime():
    zoo.export("dit-fashion", "bundle")
    exec(block("README.md", "python", 1), names := {})
    sneaker = names["image"][0, ..., 0] > 50
    assert sneaker.any(0).sum() > sneaker.any(1).sum() > 4


def test_the_examples_of_serving():
    shutil.copytree(ROOT / "examples", "examples")
    exec(block("docs/serving.md", "python"), names := {})
    assert names["png"].getvalue().startswith(b"\x89PNG")
    with served("dit-fashion") as client:
        lines = block("docs/serving.md", "sh", 1).replace("8000", str(client.base_url.port))
        said = subprocess.check_output(lines, shell=True, stderr=subprocess.DEVNULL)
    assert len(json.loads(said)["items"]) == 2 and Path("out.png").read_bytes()[1:4] == b"PNG"


def test_the_readmes_plugin(install):
    install(readme_plugin=block("README.md", "python", 2))
    bundle = zoo.load(zoo.export(zoo.build("points"), "bundle"))
    assert [x.shape for x in bundle([np.ones((2, 3)), np.ones((5, 3))])["features"]] == [
        (2, 16),
        (5, 16),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    sorted(set(zoo.__all__) - {"fit_sampler", "import_model", "serve", "Published", "ZooError"}),
)
def test_the_examples_of_the_api(name):
    example = runpy.run_path(str(ROOT / "docs" / "write_api.py"))["parts"](
        getdoc(getattr(zoo, name))
    )[2]
    assert "zoo." in example
    exec(example, {"zoo": zoo})


@pytest.mark.slow
def test_the_examples_of_the_bridges(cli):
    shutil.copytree(ROOT / "examples", "examples")
    lines = block("docs/bridges.md", "sh").splitlines()
    classes, objects, scores, _, vector = (cli(*shlex.split(line)[1:]).stdout for line in lines)
    assert "cat" in classes.partition("\n")[2] and "cat, score" in objects and "logits" in scores
    assert len(json.loads(vector)[0]["embedding"]) == 384
    exec(block("docs/bridges.md", "python"), {})


def test_the_readmes_commands_are_the_demos():
    demo = (ROOT / "examples/demo.sh").read_text().split("set -eux\n")[1]
    assert demo in (ROOT / "README.md").read_text("utf-8")


def test_the_example_registry(home):
    (home / "registry.toml").write_text(block("docs/formats.md", "toml"))
    assert zoo.list_models("our-*")[0]["description"] == "Our shoes"


def test_the_slot_attention_commands(cli):
    shutil.copytree(ROOT / "examples", "examples")
    lines = block("docs/slot-attention.md", "sh", 1).splitlines()
    drawn, found, scores = (cli(*line.split()[1:]).stdout for line in lines)
    assert Path(drawn.strip()).is_file()
    assert len(json.loads(found)[0]["objects"]) == 3
    assert "fg_ari" in scores


def test_the_dfgan_commands(cli):
    for line in block("docs/dfgan.md", "sh").splitlines():
        assert Path(cli(*shlex.split(line)[1:]).stdout.strip()).is_file()


@pytest.mark.slow
def test_the_readmes_way_from_own_pictures_to_a_deployed_model(cli):
    own_pictures(Path("my-pictures"))
    text = (ROOT / "README.md").read_text("utf-8")
    for line in re.search("```sh\n(zoo train.*?)```", text, re.S)[1].splitlines():
        said = cli(*line.replace("--steps 1200", "--steps 3").split()[1:])
    assert len(list(Path("samples").glob("*.png"))) == 100
    assert "model.onnx" in said.stdout


@pytest.mark.parametrize("script", ["write_cli.py", "write_api.py"])
def test_the_references_are_current(script):
    written = runpy.run_path(str(ROOT / "docs" / script))
    assert written["PAGE"].read_text("utf-8") == written["reference"]()


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / (name or page.name)
            assert target.exists(), (page, name)
            titles = re.findall("^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
            assert anchor in [
                re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
            ], (page, anchor)


@pytest.mark.runtimes
def test_every_benchmark_imports(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    scripts = sorted((ROOT / "benchmarks").glob("*.py"))
    assert len([runpy.run_path(str(script)) for script in scripts]) > 15
