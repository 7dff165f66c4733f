"""SVG primitives in a panel's pixel coordinates. All text and attribute values are escaped."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from html import escape
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from convoy.report.text import truncate_middle
from convoy.settings.games import Box, Point

Points = Sequence[Point] | np.ndarray[Any, Any]

#: SVG path data relative to the marker's position, in pixels.
MARKER_PATHS = {
    "circle": "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "large_circle": "m-6.5 0a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0",
    "ring": "m-9 0a9 9 0 1 0 18 0a9 9 0 1 0-18 0",
    "square": "m-4-4h8v8h-8z",
    "diamond": "m0-6l6 6l-6 6l-6-6z",
    "triangle_up": "m0-6l5.5 10h-11z",
    "triangle_down": "m0 6l5.5-10h-11z",
    "cross": "m-3-3l6 6m0-6l-6 6",
    "flag": "v-18l10 4l-10 4",
    "envelope": "m-6-4h12v8h-12zl6 4.5l6-4.5",
}
LEGEND_PATHS = MARKER_PATHS | {
    "line": "m-8 0h16",
    "dot": "h0",
    "patch": "m-6-5h12v10h-12z",
    "flag": "m-4 7v-14l10 4l-10 4",
}
MARGIN_LEFT, MARGIN_RIGHT, MARGIN_TOP, MARGIN_BOTTOM = 46, 12, 8, 34


class PixelSize(NamedTuple):
    width: int
    height: int


def render_element(tag: str, markup: str = "", /, **attributes: object) -> str:
    """Wrap the unescaped `markup` in `tag`. Each inner `_` in an attribute name becomes `-`."""
    attribute_markup = "".join(
        f' {name.strip("_").replace("_", "-")}="{escape(str(value))}"'
        for name, value in attributes.items()
    )
    return f"<{tag}{attribute_markup}>{markup}</{tag}>"


def render_text_element(tag: str, text: object, /, **attributes: object) -> str:
    return render_element(tag, escape(str(text)), **attributes)


def render_path(path_data: str, color: str, width: float = 1.5, **style: object) -> str:
    if not path_data:
        return ""
    style = {"fill": "none", **style}
    return render_element("path", d=path_data, stroke=color, stroke_width=width, **style)


def render_legend_item(label: str, shape: str, color: str, **style: Any) -> str:
    """Return a swatch followed by `label`. `shape` is a key of `LEGEND_PATHS`."""
    path = render_path(f"M10 10{LEGEND_PATHS[shape]}", color, **style)
    return render_element("span", render_element("svg", path, viewBox="0 0 20 20") + escape(label))


def truncate_label(label: str) -> str:
    return truncate_middle(label, 18)


class SvgPlot:
    """Axes that map the data range `bounds` to a panel of `size` pixels."""

    def __init__(self, size: PixelSize, bounds: Box, equal_aspect: bool = False) -> None:
        self.bounds = bounds
        data_size = np.array([bounds.right - bounds.left, bounds.top - bounds.bottom])
        tick_label_length = len(f"{max(bounds.top, -bounds.bottom):.0f}")
        self.left_margin = max(MARGIN_LEFT, 28 + 6 * tick_label_length)
        margins = self.left_margin + MARGIN_RIGHT, MARGIN_TOP + MARGIN_BOTTOM
        inner_size = np.maximum(np.subtract(size, margins), 1)
        scale = inner_size / data_size
        if equal_aspect:
            scale = np.full(2, scale.min())
        self.width, self.height = (data_size * scale).tolist()
        self.left = self.left_margin + (inner_size[0] - self.width) / 2
        self.top = MARGIN_TOP + (inner_size[1] - self.height) / 2
        self._scale = scale * (1, -1)
        self._data_origin = np.array([bounds.left, bounds.top])

    def to_pixels(self, points: Points) -> list[list[float]]:
        """Convert data coordinates to pixels, omitting non-finite points."""
        coordinates = np.asarray(points, float).reshape(-1, 2)
        coordinates = coordinates[np.isfinite(coordinates).all(axis=1)]
        pixels = (coordinates - self._data_origin) * self._scale + (self.left, self.top)
        rounded_pixels: list[list[float]] = pixels.round(1).tolist()
        return rounded_pixels

    def to_data_coordinates(self, pixel_x: float, pixel_y: float) -> Point:
        x, y = np.array([pixel_x - self.left, pixel_y - self.top]) / self._scale + self._data_origin
        return x, y

    def build_path_data(self, *polylines: Points) -> str:
        subpaths = ("L".join(f"{x} {y}" for x, y in self.to_pixels(line)) for line in polylines)
        return "".join(f"M{subpath}" for subpath in subpaths if subpath)

    def render_line(self, points: Points, color: str, width: float = 1.5, **style: Any) -> str:
        return render_path(self.build_path_data(points), color, width, **style)

    def render_area(self, rings: Iterable[Points], color: str, **style: Any) -> str:
        """Fill `rings` by the nonzero rule."""
        return render_path(self.build_path_data(*rings), "none", fill=color, **style)

    def render_dots(self, points: Points, color: str, diameter: float, **style: Any) -> str:
        """Return one path for all `points`, which renders faster than an element per point."""
        path_data = "".join(f"M{x} {y}h0" for x, y in self.to_pixels(points))
        return render_path(path_data, color, diameter, **style)

    def render_markers(self, points: Points, shape: str, color: str, **style: Any) -> str:
        path_data = "".join(f"M{x} {y}{MARKER_PATHS[shape]}" for x, y in self.to_pixels(points))
        return render_path(path_data, color, **style)

    def render_label(self, point: Point, text: str, color: str, y_offset: float) -> str:
        """Return `text`, `y_offset` pixels above `point`, repositioned to fit within the axes."""
        ((x, y),) = self.to_pixels([point])
        half_width = 3.5 * len(text)
        x = min(max(x, self.left + half_width + 3), self.left + self.width - half_width - 3)
        is_inside = self.top + 12 <= y - y_offset <= self.top + self.height - 3
        y -= y_offset if is_inside else 8 - y_offset
        return render_text_element(
            "text", text, x=round(x, 1), y=round(y, 1), fill=color, class_="label"
        )

    def render_axes(self, x_label: str, y_label: str, integer_axes: str = "") -> str:
        """Return the grid, ticks and labels. `integer_axes` is "", "x", "y" or "xy"."""
        left, top, bottom = self.left, self.top, self.top + self.height
        bounds, labels, grid_path = self.bounds, [], ""
        x_bin_count, y_bin_count = int(self.width // 70), int(self.height // 26)
        x_ticks = _compute_ticks(bounds.left, bounds.right, x_bin_count, "x" in integer_axes)
        y_ticks = _compute_ticks(bounds.bottom, bounds.top, y_bin_count, "y" in integer_axes)
        for value, text in x_ticks:
            ((x, _),) = self.to_pixels([(value, bounds.top)])
            grid_path += f"M{x} {top}V{bottom}"
            labels.append(render_text_element("text", text, x=x, y=bottom + 14))
        for value, text in y_ticks:
            ((_, y),) = self.to_pixels([(bounds.left, value)])
            grid_path += f"M{left} {y}h{self.width}"
            labels.append(render_text_element("text", text, x=left - 5, y=y + 4, class_="y-tick"))
        labels.append(render_text_element("text", x_label, x=left + self.width / 2, y=bottom + 28))
        transform = f"translate({left - self.left_margin + 13} {top + self.height / 2})rotate(-90)"
        labels.append(render_text_element("text", y_label, transform=transform))
        grid = render_element("path", d=grid_path)
        border = render_element("rect", x=left, y=top, width=self.width, height=self.height)
        return render_element("g", grid + border + "".join(labels), class_="axes")


@lru_cache(maxsize=256)
def _compute_ticks(
    minimum: float, maximum: float, bin_count: int, integer: bool
) -> list[tuple[float, str]]:
    """Return the value and the label of each tick in [`minimum`, `maximum`]."""
    locator = MaxNLocator(min(max(bin_count, 2), 8), steps=[1, 2, 5, 10], integer=integer)
    tolerance = 1e-9 * (maximum - minimum)
    return [
        (value, f"{value:z.10g}".replace("-", "−"))
        for value in locator.tick_values(minimum, maximum)
        if minimum - tolerance <= value <= maximum + tolerance
    ]
