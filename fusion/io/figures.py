"""Writing a figure."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

from fusion.io.files import Output, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A PNG, SVG or EPS names its maker, and Matplotlib's PDF opens with bytes of its own. A JPEG gives only its
# resolution, which no camera sets to our 90 or 110 dpi.
_START = rb"(?s)(\x89PNG|<\?xml|%!PS).{0,999}Matplotlib v|%PDF-1.4\n%\xac\xdc|.{6}JFIF\0..\x01\0[\x5a\x6e]"
FIGURE = Output("an earlier figure", _START)


def save_figure(figure: Figure, path: str | PathLike[str], dpi: int = 110) -> None:
    for legend in filter(None, [*figure.legends, *(axes.get_legend() for axes in figure.axes)]):
        for text in legend.get_texts():
            text.set_parse_math(False)  # users name their tracks and sensors, and a $ would start a formula
    with replacing(path, FIGURE) as scratch:
        quick: dict[str, Any] = {"pil_kwargs": {"compress_level": 1}} if scratch.suffix == ".png" else {}
        figure.savefig(scratch, dpi=dpi, **quick)
