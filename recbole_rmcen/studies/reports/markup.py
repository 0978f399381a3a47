"""A table as plain text, Markdown or LaTeX. Whatever its cells hold stays text."""

import re
from dataclasses import dataclass

from recbole_rmcen.core.escaping import printable

_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: "{" + sign + "}" for sign in "[]*"}  # A line break would take these as its own.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
)


class Bold(str):
    """A cell to stress."""


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    """The last cell of a short row spans the columns that remain."""
    notes: list[str]


def plain(table: Table) -> str:
    rows = [table.header, *table.rows]
    whole = [row for row in rows if len(row) == len(table.header)]
    widths = [max(map(len, column)) for column in zip(*whole, strict=True)]
    widths[0] = max(len(row[0]) for row in rows)
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    rule = "  ".join("-" * width for width in widths)
    return "\n".join([table.title, "", lines[0], rule, *lines[1:], *table.notes]) + "\n"


def markdown(table: Table) -> str:
    def text(cell: str) -> str:
        escaped = re.sub(r"([\\`*_|<>&$~#]|\](?=[(\[]))", r"\\\1", cell)
        # Many renderers misread a star inside the stars that make it bold.
        return (
            re.sub(r"^(.*?)(\\\*)?$", r"**\1**\2", escaped) if isinstance(cell, Bold) else escaped
        )

    width = len(table.header)
    rows = [table.header, ["---"] * width, *(row + [""] * (width - len(row)) for row in table.rows)]
    lines = "\n".join(f"| {' | '.join(map(text, row))} |" for row in rows)
    return "\n\n".join([f"### {text(table.title)}", lines, *map(text, table.notes)]) + "\n"


def latex(table: Table) -> str:
    """It needs the packages booktabs and adjustbox."""

    def text(cell: str) -> str:
        escaped = re.sub(r"(?<![^\s}])-(?=\d\.\d)", "$-$", printable(cell).translate(_LATEX))
        return rf"\textbf{{{escaped}}}" if isinstance(cell, Bold) else escaped

    def line(row: list[str]) -> str:
        cells = [*map(text, row)]
        if spare := len(table.header) - len(row):
            cells[-1] = rf"\multicolumn{{{spare + 1}}}{{p{{\linewidth}}}}{{{cells[-1]}}}"
        return " & ".join(cells) + r" \\"

    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{' '.join(map(text, [table.title + '.', *table.notes]))}}}",
            r"\begin{adjustbox}{max width=\linewidth}",
            rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
            *(r"\toprule", line(table.header), r"\midrule", *map(line, table.rows), r"\bottomrule"),
            *(r"\end{tabular}", r"\end{adjustbox}", r"\end{table}", ""),
        ]
    )
