"""Small plots as inline SVG. The user's text is never in them, only in the page around them."""

import io
import re
from collections.abc import Sequence

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ctm_stream.numerics.arrays import Floats

BLUE, ORANGE, GREY, INK = "#1f62b0", "#c85a12", "#8a94a0", "#48525e"
CHAINS = (BLUE, ORANGE, "#2b8a6e", "#8a55b4", "#b08a00", "#c2407a", INK, "#1b9aaa")

STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "ctm-stream",
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebef",
    "xtick.color": INK,
    "ytick.color": INK,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
}
_SHARES = np.linspace(0, 1, 5)


class Plotter:
    """Draws one page's plots, giving each SVG ids of its own."""

    def __init__(self, scale: str, ends: tuple[float, float]) -> None:
        self._scale, self._ends, self._count = scale, ends, 0
        with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
            # Making axes takes longer than drawing on them, so all items share these.
            self._item = self._chance_axes("Success")
            self._shares = self._chance_axes("Share of learners")
        (self._curve,) = self._item.plot([], [], color=BLUE, linewidth=2, clip_on=False)
        self._dots = self._item.scatter([], [], color=ORANGE, zorder=3, clip_on=False, linewidths=0)

    def item(self, points: Floats, curve: Floats, at: Floats, rate: Floats, size: Floats) -> Markup:
        """A curve, and a dot for each group of learners."""
        self._curve.set_data(points, curve)
        self._dots.set_offsets(np.column_stack([at, rate]))
        self._dots.set_sizes(np.clip(5 * np.sqrt(size), 10, 42))
        return self._svg(self._item, "The item's curve, and the observed rates of success")

    @matplotlib.rc_context(STYLE)  # type: ignore[arg-type]
    def domain_score(self, points: Floats, score: Floats) -> Markup:
        axes = self._chance_axes("Expected score")
        axes.plot(self._ends, (0, 1), color=GREY, linewidth=1, linestyle="--")
        axes.plot(points, score, color=BLUE, linewidth=2, clip_on=False)
        return self._svg(axes, "The expected share of right answers")

    def shares(self, lines: Sequence[tuple[Floats, Floats, bool]], description: str) -> Markup:
        """Each line is its points, its shares, and whether it is bold. Colours follow `CHAINS`."""
        axes = self._shares
        for n, (points, shares, bold) in enumerate(lines):
            colour, width = CHAINS[n % len(CHAINS)], 3 if bold else 1.3
            axes.plot(points, shares, color=colour, linewidth=width, clip_on=False)
        drawn = self._svg(axes, description)
        for line in [*axes.lines]:
            line.remove()
        return drawn

    @matplotlib.rc_context(STYLE)  # type: ignore[arg-type]
    def line(self, points: Floats, values: Floats, label: str) -> Markup:
        """With a vertical scale that a spike at either end cannot stretch."""
        axes, finite = self._axes(label), values[np.isfinite(values)]
        axes.plot(points, values, color=BLUE, linewidth=2)
        top = min(finite.max(), 2.5 * np.quantile(finite, 0.8)) if len(finite) else 1.0
        axes.set(xlim=self._ends, xticks=np.linspace(*self._ends, 5), ylim=(0, 1.08 * top or 1))
        return self._svg(axes, label)

    @matplotlib.rc_context(STYLE)  # type: ignore[arg-type]
    def trace(self, chains: Sequence[Floats] | Floats, name: str) -> Markup:
        """At most 250 draws of each chain."""
        axes = self._axes(name)
        for n, chain in enumerate(chains):
            shown = np.arange(0, len(chain), -(-len(chain) // 250))
            axes.plot(shown, chain[shown], color=CHAINS[n % len(CHAINS)], linewidth=0.6, alpha=0.8)
        if np.min(chains) > 0 and np.max(chains) > 10 * np.median(chains):
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.minorticks_off()
        axes.set(xlabel="Draw", xlim=(0, len(chains[0])))
        axes.locator_params("x", nbins=4)
        return self._svg(axes, f"Each chain's draws of {name}")

    def _axes(self, label: str) -> Axes:
        axes = Figure(figsize=(3.5, 2.3)).add_axes((0.17, 0.19, 0.78, 0.76))
        axes.set(xlabel=self._scale, ylabel=label)
        return axes

    def _chance_axes(self, label: str) -> Axes:
        axes = self._axes(label)
        axes.set(xlim=self._ends, ylim=(0, 1), xticks=np.linspace(*self._ends, 5))
        axes.set_yticks(_SHARES, [f"{share:.0%}" for share in _SHARES])
        return axes

    def _svg(self, axes: Axes, description: str) -> Markup:
        text, figure = io.StringIO(), axes.figure
        assert isinstance(figure, Figure)
        with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
            figure.savefig(text, format="svg", transparent=True)
        self._count += 1
        body = re.sub(r'<g id="[^"]*"', "<g", text.getvalue().split("</metadata>")[1])
        body = re.sub(r'( id="|href="#|url\(#)', rf"\1p{self._count}", body)
        body = re.sub(r"font-family: [^;\"]*;?|<style.*?</style>", "", body)
        body = re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+(?=[\s\")])", r"\1", body))
        width, height = 72 * figure.get_size_inches()
        opening = f'<svg viewBox="0 0 {width:g} {height:g}" role="img" aria-label="{description}">'
        return Markup(opening + body)
