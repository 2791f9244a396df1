"""The command line."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from helpers import python
from zoo._cli import main


def test_list(cli):
    models = {model["name"]: model for model in json.loads(cli("list", "--json").stdout)}
    assert {"dit-fashion", "dit-xl-2-256", "dit-xl-2-512"} <= set(models)
    assert (models["dit-fashion"]["architecture"], models["dit-fashion"]["pulled"]) == (
        "dit",
        False,
    )
    rows = cli("list", "*xl*").stdout.splitlines()[1:]
    assert len(rows) == 2
    assert all("non-commercial" in row for row in rows)
    assert cli("list", "nothing", "--json").stdout == "[]\n"


def test_pull_prints_only_the_folder(cli):
    (line,) = cli("pull", "dit-fashion").stdout.splitlines()
    assert (Path(line) / "model.safetensors").is_file()
    assert json.loads(cli("info", "dit-fashion", "--json").stdout)["folder"] == line


def test_looking_imports_no_heavy_library(tiny_bundle):
    code = """import sys
from zoo._cli import main
for args in (["list"], ["info", "dit-fashion"], ["info", "dit-xl-2-256"], ["info", sys.argv[1]],
             ["plugins"], ["run", "dit-xl-2-256", "--help"], ["pull", "dit-fashion"]):
    main(args, standalone_mode=False)
print({"torch", "onnxruntime", "onnx", "huggingface_hub", "numpy"} & set(sys.modules))
"""
    assert python(code, tiny_bundle).splitlines()[-1] == "set()"


def test_help_shows_the_models_options(cli, tiny_bundle):
    assert "--steps" not in cli("run", "--help").stdout
    text = " ".join(cli("run", "dit-fashion", "--help").stdout.split())
    assert all(word in text for word in ("--steps", "--guidance", "ddpm", "ankle boot", "--seed"))
    assert "fixed at" in " ".join(cli("run", "--help", tiny_bundle).stdout.split())


def test_options_go_anywhere(cli, tiny_bundle):
    cli("run", tiny_bundle, "bag", "3", "-o", "a.png", "--seed", 1, "--steps", 3)
    cli("run", "--steps=3", "-ob.png", "--seed", 1, tiny_bundle, "bag", "dress")
    cli("run", "--steps", 4, tiny_bundle, "bag", "--seed=1", "dress", "--output", "c.png")
    assert Path("a.png").read_bytes() == Path("b.png").read_bytes() != Path("c.png").read_bytes()


def test_the_default_output_overwrites_nothing_and_the_seed_is_reported(cli, tiny_bundle):
    first = cli("run", tiny_bundle, "bag")
    seed = first.stderr.split("--seed ")[1].strip(".\n")
    second = cli("run", tiny_bundle, "bag", "--seed", seed)
    assert (first.stdout, second.stdout) == ("bundle.png\n", "bundle-2.png\n")
    assert Path("bundle.png").read_bytes() == Path("bundle-2.png").read_bytes()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run dit-fasion bag", "Did you mean 'dit-fashion'"),
        ("run dit-fashion sneeker", "Did you mean 'sneaker'"),
        ("run dit-fashion bag --stepz 3", "--steps"),
        ("run dit-fashion bag --steps many", "whole number"),
        ("run dit-fashion bag -o out.txt", "Cannot tell how to save"),
        ("run dit-xl-2-256 crane", "134 (crane) or 517 (crane)"),
        ("run dit-xl-2 1", "is a preset"),
        ("run someone/model 1", "hf:OWNER/REPO"),
        ("info .", "neither a model folder nor a bundle"),
        ("export dit-fashion -o b --set step=3", "Did you mean 'steps'"),
        ("export dit-fashion -o b --set steps", "KEY=VALUE"),
        ("export dit-fashion -o b --precision int4", "Choose from: fp32"),
        ("import dit absent.pt -o b", "absent.pt"),
        ("import dti . -o b", "Did you mean 'dit'"),
        ("lst", "list"),
    ],
)
def test_mistakes(cli, tmp_path, line, message):
    assert message in cli(*line.split(), fails=True).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ex", "export"),
        ("run dit-f", "dit-fashion"),
        ("run dit-fashion an", "ankle-boot"),
        ("run dit-fashion bag --ste", "--steps"),
        ("run no-such-model --se", "--seed"),
        ("train dit-s-", "dit-s-2"),
        ("export ./", "dir,./"),
    ],
)
def test_tab_completion(cli, typed, offered):
    assert "_ZOO_COMPLETE=zsh_complete" in cli("completion", "zsh").stdout
    cli("pull", "dit-fashion")
    words = {"COMP_WORDS": f"zoo {typed}", "COMP_CWORD": str(len(typed.split()))}
    env = words | {"_ZOO_COMPLETE": "bash_complete"}
    assert offered in CliRunner().invoke(main, [], prog_name="zoo", env=env).stdout
