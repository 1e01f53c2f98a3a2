"""What all figures share."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from pupiltune_analysis.colours import FAINT, GREY

WIDTH = 10
_STYLE = {
    "text.parse_math": False,  # names from users may hold dollar signs
    "font.size": 9,
    "axes.titlesize": 11,  # larger and not bold, since each further font takes a PDF 0.1 s to embed
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # spares matplotlib a costly search for the title's place
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.markersize": 5,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    figure: Figure


@contextmanager
def house_style() -> Iterator[None]:
    """Figures must be both drawn and rendered within this."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def panels(
    count: int, *, columns: int, height: float, width: float = WIDTH, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """`height` is that of one row of panels, in inches."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((width, height * rows), dpi=150, layout="tight")
    axes = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def log_x(axes: Axes) -> None:
    """A logarithmic axis whose labels need no maths text."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if high / low > 150 else (1, 3), numticks=6))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(NullLocator())


def short(text: str, width: int = 44) -> str:
    """At most two lines, so that a long name leaves room for the plot."""
    return "\n".join(textwrap.wrap(text, width, max_lines=2, placeholder="…"))


def render(figure: Figure) -> dict[str, bytes]:
    """The figure's files, by suffix."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)  # once, instead of once per format
        figure.set_layout_engine(None)
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
