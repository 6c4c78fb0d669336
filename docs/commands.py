"""Rewrites commands.md from each command's --help: python docs/commands.py"""

from pathlib import Path

from click.testing import CliRunner

from ridgepole.cli import main

OPENING = """# Commands

- A TABLE is a file, a folder of parts, `-` for standard input, or `boston`: see [input](input.md).
- Results go to stdout; progress and notices go to stderr.
- The exit code is 0, 1 for a problem with data or a file, 2 for usage, or 130 after Ctrl-C.
- A file is written only where asked, whole or not at all, and never over an input.
- An option that the chosen model does not use is an error.

| `--json` on | Prints one object with |
|---|---|
| `train` | `model`, `target`, `rows: {train, test}`, `train` and `test` \
(as `evaluate`; null without test rows), `columns`, `left_out`, `notes`; for `auto`, `members` |
| `train`, least squares | Also `intercept`, `coefficients`, `alpha`, `degree`; \
if unpenalised, `std_errors`, `intercept_std_error`, `robust_std_errors`, `coefficient_table`. \
Terms are named `x`, `x^2`, `x*z` and `town=Ash` |
| `evaluate` | `rows`, `mse`, `rmse`, `mae`, `r2`, `rmse_error`, `coverage`, `baseline`; \
on request, `ratio_study` and `comparison` |
| `predict` | `rows`, `level`, and the lists `prediction`, `lower`, `upper` and `warning` |
| `generate` | `rows`, and the lists `x` and `y` |
| Others | See [screen and validate](checking.md), [ratios and index](ratios.md), \
[explain](explaining.md#results) and [sweep](figures.md#sweeps) |
"""


def page() -> str:
    helps = {
        name: CliRunner().invoke(main, [name, "--help"], prog_name="ridgepole", terminal_width=100)
        for name in main.commands
    }
    return OPENING + "".join(
        f"\n## {name}\n\n```text\n{result.stdout}```\n" for name, result in helps.items()
    )


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), "utf-8")
