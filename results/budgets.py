"""Charts srda's accuracy against the bytes that it stores: `python -m results.budgets`."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from lifelong_vae.results.figures import as_png, styled

RESULTS = Path(__file__).parent
CURVES = {
    "Split CIFAR100": ("split_cifar100-srda-*MB", "split_cifar100-srda-0"),
    "Tiny ImageNet": ("tiny_imagenet-srda-*MB",),
}
"""Each curve's recorded runs."""


def point(path: Path) -> tuple[float, float]:
    """A run's megabytes and its accuracy."""
    metrics = json.loads(path.read_bytes())
    return metrics["cost"]["stored_bytes"] / 1e6, metrics["overall"]["accuracy"]


def chart() -> Figure:
    figure = Figure(figsize=(6.5, 3), layout="constrained")
    axes = figure.subplots()
    for name, patterns in CURVES.items():
        paths = (path for runs in patterns for path in RESULTS.glob(f"*/{runs}/metrics.json"))
        points = sorted(map(point, paths))
        axes.plot(*zip(*points, strict=True), "o-", label=name)
        for place in points:
            axes.annotate(f"{place[1]:.1f}", place, (0, 6), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="stored, MB", ylabel="test accuracy, %")
    axes.set_xticks(ticks := [3, 10, 30, 100, 300], map(str, ticks))
    axes.margins(y=0.12)
    axes.legend()
    return figure


if __name__ == "__main__":
    with styled():
        (RESULTS.parent / "docs" / "budgets.png").write_bytes(as_png(chart()))
