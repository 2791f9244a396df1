"""The manual's programs run as printed."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import zoo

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
