"""Writes a report's table as a LaTeX `tabular`, for the `booktabs` package."""

import re
from pathlib import Path
from typing import Final

from convoy.report.table_format import ReportTable

_TEXT_ESCAPES: Final = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "–": r"\textendash{}",
        # After `\\` or `\midrule`, these would be read as an option of that command.
        "[": "{[}",
        "*": "{*}",
    }
)
#: The position between two characters that TeX would merge into a dash or a quotation mark.
_LIGATURE_PATTERN: Final = re.compile(r"(?<=-)(?=-)|(?<=')(?=')|(?<=,)(?=,)")


def escape_latex(text: str) -> str:
    """Return LaTeX source that typesets `text` literally."""
    return _LIGATURE_PATTERN.sub("{}", text.translate(_TEXT_ESCAPES))


def write_latex_table(table: ReportTable, path: Path) -> None:
    """Write all rows of `table`, with the columns and the rounding of the HTML report."""
    numeric_mask = table.numeric_column_mask
    rows = [
        _format_row([_format_cell(*pair) for pair in zip(cells, numeric_mask, strict=True)])
        for cells in table.format_cells(len(table.frame))
    ]
    alignments = "".join("r" if is_numeric else "l" for is_numeric in numeric_mask)
    lines = [
        r"% Requires \usepackage{booktabs}",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        _format_row(list(map(escape_latex, table.headings))),
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8", errors="replace")


def _format_cell(cell: tuple[str, str], is_numeric: bool) -> str:
    text = escape_latex(" ".join(filter(None, cell)))
    if is_numeric:
        return text.replace("-", "$-$")
    return text


def _format_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
