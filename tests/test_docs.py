"""The manual's programs run as printed."""

import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import zoo
from helpers import own_pictures

ROOT = Path(__file__).parents[1]


def block(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)[1]


@pytest.mark.parametrize("page", ["README.md", "docs/usage.md"])
def test_the_python_examples(page):
    exec(block(page, "python"), {})
    assert Path("out.png").is_file()


def test_the_readmes_commands_are_the_demos():
    demo = (ROOT / "examples/demo.sh").read_text().split("set -eux\n")[1]
    assert demo in (ROOT / "README.md").read_text("utf-8")


def test_the_example_registry(home):
    (home / "registry.toml").write_text(block("docs/formats.md", "toml"))
    assert zoo.list_models("our-*")[0]["description"] == "Our shoes"


def test_the_slot_attention_commands(cli):
    shutil.copytree(ROOT / "examples", "examples")
    lines = block("docs/slot-attention.md", "sh").splitlines()
    drawn, found, scores = (cli(*line.split()[1:]).stdout for line in lines)
    assert Path(drawn.strip()).is_file()
    assert len(json.loads(found)[0]["objects"]) == 3
    assert "fg_ari" in scores


def test_the_dfgan_commands(cli):
    for line in block("docs/dfgan.md", "sh").splitlines():
        assert Path(cli(*shlex.split(line)[1:]).stdout.strip()).is_file()


def test_the_readmes_way_from_own_pictures_to_a_deployed_model(cli):
    own_pictures(Path("my-pictures"))
    text = (ROOT / "README.md").read_text("utf-8")
    for line in re.search("```sh\n(zoo train.*?)```", text, re.S)[1].splitlines():
        said = cli(*line.replace("--steps 1200", "--steps 3").split()[1:])
    assert len(list(Path("samples").glob("*.png"))) == 100
    assert "model.onnx" in said.stdout


def test_the_command_reference_is_current():
    written = runpy.run_path(str(ROOT / "docs" / "write_cli.py"))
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
