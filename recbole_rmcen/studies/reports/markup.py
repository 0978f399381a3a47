"""A table as plain text, Markdown, LaTeX or HTML. Whatever its cells hold stays text.

The libraries lay it out. They escape too little, and nothing once a cell is bold, so that is ours.
"""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from tabulate import tabulate  # type: ignore[import-untyped]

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
    notes: list[str]


def plain(table: Table) -> str:
    return "\n".join([table.title, "", _grid(table, "simple", _line), *table.notes]) + "\n"


def markdown(table: Table) -> str:
    def text(cell: str) -> str:
        escaped = re.sub(r"([\\`*_|<>&$~#]|\](?=[(\[]))", r"\\\1", _line(cell))
        # Many renderers misread a star inside the stars that make it bold.
        return (
            re.sub(r"^(.*?)(\\\*)?$", r"**\1**\2", escaped) if isinstance(cell, Bold) else escaped
        )

    parts = [f"### {text(table.title)}", _grid(table, "github", text), *map(text, table.notes)]
    return "\n\n".join(parts) + "\n"


def latex(table: Table) -> str:
    """It needs the packages booktabs and adjustbox."""

    def text(cell: str) -> str:
        escaped = re.sub(r"(?<![^\s}])-(?=\d\.\d)", "$-$", _line(cell).translate(_LATEX))
        return rf"\textbf{{{escaped}}}" if isinstance(cell, Bold) else escaped

    # tabulate has booktabs' rules only together with its own escaping.
    header, *rows = ([*map(text, row)] for row in [table.header, *table.rows])
    grid = pd.DataFrame(rows, columns=header).to_latex(index=False, escape=False)
    caption = " ".join(map(text, [table.title + ".", *table.notes]))
    return (
        f"\\begin{{table}}\n\\centering\n\\caption{{{caption}}}\n"
        f"\\begin{{adjustbox}}{{max width=\\linewidth}}\n{grid}"
        "\\end{adjustbox}\n\\end{table}\n"
    )


def html_grid(table: Table) -> str:
    """The page adds the title and the notes."""

    def text(cell: str) -> str:
        escaped = html.escape(_line(cell))
        return f"<strong>{escaped}</strong>" if isinstance(cell, Bold) else escaped

    return _grid(table, "unsafehtml", text, align=None)


def _grid(table: Table, form: str, text: Callable[[str], str], align: str | None = "left") -> str:
    header, *rows = ([*map(text, row)] for row in [table.header, *table.rows])
    return tabulate(rows, header, form, stralign=align, disable_numparse=True)


def _line(cell: str) -> str:
    return re.sub("[\t\n]", " ", printable(cell))
