"""Model cards. Whatever a user wrote is shown as text, never as Markdown or HTML."""

import re
from collections.abc import Sequence

from zoo._folder import About, Blueprint, Record
from zoo._signature import Signature


def text(value: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|#!~&${}])", r"\\\1", " ".join(str(value).split()))


def code(content: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
    return f"{fence}{language}\n{content.strip()}\n{fence}"


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def card(about: About, signature: Signature, tags: Sequence[str], sections: Sequence[str]) -> str:
    """The parts that every card has, then `sections`."""
    from huggingface_hub import ModelCardData

    data = ModelCardData(
        license=about.license, library_name="plugzoo", tags=["plugzoo", about.architecture, *tags]
    )
    facts = [f"Licence: {text(about.license or 'not stated')}."]
    if about.paper:
        facts.append(f"Paper: {text(about.paper)}")
    options = [(o.name, o.default, o.allowed, o.help) for o in signature.options]
    parts = [
        f"---\n{data.to_yaml()}\n---",
        f"# {text(about.description or f'A {about.architecture} model for plugzoo')}",
        " ".join(facts),
        f"Each input is {text(signature.input.explain())}.",
        table(["Option", "Default", "Values", "Meaning"], options) if options else "",
        "## Scores" if about.metrics else "",
        table(["Metric", "Value"], list(about.metrics.items())) if about.metrics else "",
        *map(text, about.notes.split("\n\n")),
        *sections,
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def model_card(record: Record) -> str:
    origin = record.origin
    sections = [
        "## Use",
        code("zoo run FOLDER INPUT...\nzoo export FOLDER -o bundle", "sh"),
    ]
    if "command" in origin:
        minutes = origin.get("seconds", 0) / 60
        sections += ["## Training", code(origin["command"], "sh"), f"It took {minutes:.0f} min."]
    elif "imported" in origin:
        sections += ["## Origin", f"Converted from {text(', '.join(origin['imported']))}."]
    return card(record, Blueprint.of(record).describe({}), [], sections)
