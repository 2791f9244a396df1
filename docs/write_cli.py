"""Write cli.md from the commands' own help: python docs/write_cli.py"""

from pathlib import Path

from click.testing import CliRunner

from zoo._cli import main

PAGE = Path(__file__).with_name("cli.md")
HEAD = """# Command line

<!-- Written by docs/write_cli.py. -->

Results go to stdout and progress to stderr; `TQDM_DISABLE=1` hides the bars. A mistake prints its
cause and exits non-zero. In `--set KEY=VALUE`, write lists and objects as JSON, and none as `null`.
[Usage](usage.md) explains names, pictures, seeds and results.
"""


def reference() -> str:
    parts = [HEAD]
    for words in ([], *([name] for name in sorted(main.commands))):
        shown = CliRunner().invoke(main, [*words, "--help"], prog_name="zoo", terminal_width=100)
        parts.append(f"## {' '.join(['zoo', *words])}\n\n```text\n{shown.stdout}```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
