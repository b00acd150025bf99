"""Draws the README's first picture from two Fashion-MNIST runs.

python -m results.samples SHIFT_RUN FINETUNE_RUN
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import lifelong_vae
from lifelong_vae.results import figures

_CLASSES = {
    0: "1st: T-shirt",
    1: "2nd: trousers",
    2: "3rd: pullover",
    8: "9th: bag",
    9: "10th: boot",
}
_TITLES = ("our mixture remembers every class", "fine-tuning keeps only the last")
_COLUMNS = 8


@figures.styled()
def main() -> None:
    figure = Figure(figsize=(8, 2.6), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, run, title in zip(panels, sys.argv[1:], _TITLES, strict=True):
        model = lifelong_vae.load(run)
        rows = [np.hstack([*model.sample(_COLUMNS, seed=label, label=label)]) for label in _CLASSES]
        axes.imshow(
            np.vstack(rows), cmap="gray_r", vmin=0, vmax=255, extent=(0, _COLUMNS, len(rows), 0)
        )
        axes.set(title=title.capitalize(), xticks=[], frame_on=False)
        axes.set_yticks(np.arange(len(rows)) + 0.5, _CLASSES.values())
        axes.tick_params(length=0)
    (Path(__file__).parents[1] / "docs/samples.png").write_bytes(figures.as_png(figure))


main()
