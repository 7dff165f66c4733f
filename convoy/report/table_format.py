"""Formats a report's tables: as numbers in a CSV file, and as text for HTML or a terminal."""

import csv
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

import pandas as pd

from convoy.report.sweep_keys import is_numeric_label, shorten_sweep_key
from convoy.report.text import escape_control_characters

#: Columns of fractions, which are displayed as percentages.
PERCENT_COLUMNS: Final = ("deal", "missed", "in_convoys", "worse_than_alone", "share_of_optimum")
_UTILITY_COLUMNS: Final = frozenset(
    {"utility", "difference", "behind", "margin", "advantage", "welfare", "pareto_distance"}
)
_COLUMN_HEADINGS: Final = {
    "pareto_distance": "Pareto distance",
    "runner_up": "runner-up",
    "deal": "deals",
    "p_corrected": "corrected p",
    "errors": "failed",
    "irrational": "irrational deals",
}
#: A spreadsheet evaluates a cell with this prefix as a formula.
_FORMULA_PREFIX_PATTERN = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")  # noqa: RUF001


@dataclass(frozen=True)
class ReportTable:
    """A titled DataFrame. The columns `x_low` and `x_high` are the interval of the column `x`."""

    #: The stem of the CSV and LaTeX files.
    name: str
    title: str
    frame: pd.DataFrame
    caption: str = ""
    #: Columns that appear only in the CSV file. Hiding `x_low` and `x_high` hides the interval.
    hidden_columns: list[str] = field(default_factory=list)

    @property
    def visible_columns(self) -> list[str]:
        bound_columns = {f"{name}_{bound}" for name in self.frame for bound in ("low", "high")}
        excluded_columns = {*bound_columns, *self.hidden_columns}
        return [name for name in self.frame.columns if name not in excluded_columns]

    @property
    def headings(self) -> list[str]:
        return [
            escape_control_characters(shorten_sweep_key(name))
            if "." in name
            else _COLUMN_HEADINGS.get(name, name.replace("_", " "))
            for name in self.visible_columns
        ]

    @property
    def numeric_column_mask(self) -> list[bool]:
        return [pd.api.types.is_numeric_dtype(self.frame[name]) for name in self.visible_columns]

    def format_cells(self, max_row_count: int) -> list[list[tuple[str, str]]]:
        """Return the first `max_row_count` rows, with a (value, interval) text pair per cell."""
        frame = self.frame.head(max_row_count).drop(columns=self.hidden_columns)
        columns = (_format_column(frame, name) for name in self.visible_columns)
        return [list(row) for row in zip(*columns, strict=True)]

    def get_interval_widths(self, max_row_count: int) -> list[int]:
        """Return each column's maximum interval length. Padding to it aligns the values."""
        columns = zip(*self.format_cells(max_row_count), strict=True)
        return [max(len(interval) for _, interval in column) for column in columns]

    def write_csv(self, path: Path) -> None:
        """Write all rows and columns in a form that a spreadsheet reads correctly.

        Excel needs the byte-order mark to decode UTF-8. Text is quoted so that a semicolon does not
        split a cell in a locale that uses semicolons as separators.
        """
        escaped_frame = self.frame.copy()
        for name in escaped_frame.select_dtypes(exclude=["number", "bool"]):
            escaped_frame[name] = escaped_frame[name].map(_escape_formula)
        escaped_frame.to_csv(path, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC)


def rename_estimate_columns(name: str, estimates: pd.DataFrame) -> pd.DataFrame:
    columns = {"mean": name, "low": f"{name}_low", "high": f"{name}_high"}
    return estimates[list(columns)].rename(columns=columns)


def list_empty_columns(frame: pd.DataFrame, names: list[str]) -> list[str]:
    return [name for name in names if name in frame and not frame[name].any()]


def _escape_formula(value: Any) -> Any:
    is_formula = (
        isinstance(value, str)
        and _FORMULA_PREFIX_PATTERN.match(value)
        and not is_numeric_label(value)
    )
    return f"'{value}" if is_formula else value


def _format_column(frame: pd.DataFrame, name: str) -> list[tuple[str, str]]:
    values = frame[name]
    if pd.api.types.is_integer_dtype(values):
        return [("–" if pd.isna(value) else f"{value:,}", "") for value in values]
    if not pd.api.types.is_float_dtype(values):
        return [(escape_control_characters(str(value)), "") for value in values]
    if name in ("p", "p_corrected"):
        return [
            ("<0.001" if value < 0.001 else _format_fixed_point(value, 3), "") for value in values
        ]
    lows, highs = (frame.get(f"{name}_{bound}", values * math.nan) for bound in ("low", "high"))
    estimates = zip(values, lows, highs, strict=True)
    if name in PERCENT_COLUMNS:
        return [
            (
                _format_percent(value, "%"),
                "" if math.isnan(low) else _format_percent_interval(low, high),
            )
            for value, low, high in estimates
        ]
    decimal_count = _select_decimal_count(name, values.abs().max())
    return [
        (
            _format_fixed_point(value, decimal_count),
            "" if math.isnan(low) else f"± {_format_fixed_point(high - value, decimal_count)}",
        )
        for value, low, high in estimates
    ]


def _select_decimal_count(column: str, max_magnitude: float) -> int:
    """Return 3 for utilities below 10, else enough decimals for 3 significant digits."""
    is_utility = column in _UTILITY_COLUMNS
    if not max_magnitude > 0 or (is_utility and max_magnitude < 10):
        return 3
    return max(0, 2 - math.floor(math.log10(max_magnitude)))


def _format_fixed_point(value: float, decimal_count: int) -> str:
    return "–" if math.isnan(value) else f"{value:z,.{decimal_count}f}"


def _format_percent_interval(low: float, high: float) -> str:
    separator = " to " if low < 0 else "–"  # a dash beside a minus sign is illegible
    return f"({_format_percent(low)}{separator}{_format_percent(high)})"


def _format_percent(fraction: float, suffix: str = "") -> str:
    """Format `fraction` as a percentage. Only exactly 0 and 1 are formatted as 0 and 100."""
    if math.isnan(fraction):
        return "–"
    if 0 < fraction < 0.005 or 0.995 <= fraction < 1:
        return f"{min(max(100 * fraction, 0.1), 99.9):.1f}{suffix}"
    return f"{100 * fraction:z.0f}{suffix}"
