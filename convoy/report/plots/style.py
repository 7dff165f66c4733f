"""The colours, Matplotlib settings and file output of all figures. No pyplot state is used.

Decorate each drawing function with `@apply_plot_style()`, and pass user text to `escape_label`.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final

from matplotlib import rc_context, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from convoy.report.text import escape_control_characters, truncate_middle

#: The Okabe-Ito colour-blind-safe palette, with a darker yellow.
PALETTE: Final = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7"),
    *("#e69f00", "#56b4e9", "#8c7a00", "#333333"),
)
#: A marker per palette colour, to distinguish series in greyscale.
MARKERS: Final = "os^DvPX*"
TEXT_COLOR, MUTED_COLOR, GRID_COLOR = "#1f2933", "#66727f", "#e4e7eb"
NEUTRAL_COLOR, LIGHT_GRAY_COLOR = "#8793a1", "#cfd6de"
MAP_BACKGROUND_COLOR, WALL_COLOR = "#fbfaf6", "#7b8794"
FOREST_COLOR, FOREST_EDGE_COLOR = "#d3e6cb", "#8fb583"
#: The colour of an accepted offer, and of the convoy that results from it.
DEAL_COLOR: Final = "#f0b429"
NASH_COLOR, KALAI_COLOR = PALETTE[2], PALETTE[3]
HEATMAP_COLORMAP: Final = "viridis"
#: The text width of a printed page.
FIGURE_WIDTH_INCHES: Final = 7.0
FIGURE_DPI: Final = 200

_RC_PARAMS: Final[dict[Any, Any]] = {
    # Override the user's matplotlibrc, which could enable LaTeX rendering of labels.
    **{key: rcParamsDefault[key] for key in ("text.usetex", "text.parse_math", "savefig.bbox")},
    "font.family": "DejaVu Sans",
    "font.size": 9,
    "text.color": TEXT_COLOR,
    "figure.facecolor": "white",
    "figure.titlesize": 10,
    "figure.labelsize": 9,
    "axes.facecolor": "white",
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.edgecolor": MUTED_COLOR,
    "axes.labelcolor": TEXT_COLOR,
    "axes.linewidth": 0.7,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": GRID_COLOR,
    "grid.linewidth": 0.6,
    "xtick.color": MUTED_COLOR,
    "ytick.color": MUTED_COLOR,
    "xtick.labelcolor": TEXT_COLOR,
    "ytick.labelcolor": TEXT_COLOR,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
    "pdf.fonttype": 42,  # TrueType, because publishers reject the default Type 3 fonts
}


@contextmanager
def apply_plot_style() -> Iterator[None]:
    """Apply `_RC_PARAMS` in a `with` block or a decorated function, and restore them on exit."""
    with rc_context(_RC_PARAMS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # rendered as a box
        yield


@apply_plot_style()
def create_subplots(
    row_count: int = 1,
    column_count: int = 1,
    size: tuple[float, float] = (FIGURE_WIDTH_INCHES, 3.6),
    **options: Any,
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its axes in row-major order. `options` go to `Figure.subplots`."""
    figure = Figure(figsize=size, layout="constrained")
    return figure, list(figure.subplots(row_count, column_count, squeeze=False, **options).flat)


def get_palette_color(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def escape_label(text: object, max_length: int = 60) -> str:
    """Truncate `text`, and escape `$` (mathtext) and a leading `_` (excluded from legends)."""
    label = truncate_middle(escape_control_characters(str(text)), max_length).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{label}" if label.startswith("_") else label


@apply_plot_style()
def save_figure(figure: Figure, stem: Path, metadata: dict[str, str] | None = None) -> Path:
    """Write `stem`.png and `stem`.pdf with deterministic bytes, and return the PNG path."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    png_path, pdf_path = (stem.with_name(f"{stem.name}.{suffix}") for suffix in ("png", "pdf"))
    figure.savefig(png_path, dpi=FIGURE_DPI, metadata=metadata, pil_kwargs={"compress_level": 3})
    figure.set_layout_engine(None)  # a second layout pass would cost as much as rendering
    figure.savefig(pdf_path, dpi=FIGURE_DPI, metadata={"CreationDate": None})
    return png_path
