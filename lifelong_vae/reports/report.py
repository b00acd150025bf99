"""One self-contained page for one or more evaluated runs."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lifelong_vae.data.labels import class_names
from lifelong_vae.reports import pages
from lifelong_vae.reports.captions import CAPTIONS
from lifelong_vae.reports.figures import as_png, shortened, styled
from lifelong_vae.reports.risk_plots import summed_risks
from lifelong_vae.reports.tables import facts, shortfall, tables
from lifelong_vae.training.observer import Record, events


@dataclass(frozen=True)
class Section:
    title: str
    config: dict[str, Any]
    metrics: dict[str, Any]
    figures: Path
    history: list[Record]
    summaries: dict[str, str]
    """What was understood of each source."""


@styled()
def render(sections: Sequence[Section]) -> str:
    template = pages.environment(__file__).get_template("report.html.jinja")
    functions = {
        "facts": facts,
        "tables": tables,
        "shortfall": shortfall,
        "pictures": _pictures,
        "class_names": class_names,
    }
    return template.render(sections=sections, comparison=_comparison(sections), **functions)


def _comparison(sections: Sequence[Section]) -> str | None:
    """As base64, the summed risks of the runs that classify, if there are several."""
    runs = []
    for number, section in enumerate(sections, 1):
        if events(section.history, "target_risk"):
            settings = section.config["settings"]
            method = settings["method"] + ", nothing shared" * (
                settings.get("share_trunks") is False
            )
            label = f"{number}. {method}: {shortened(settings['tasks'])}"
            runs.append((label, section.history, settings["epochs"]))
    return base64.b64encode(as_png(summed_risks(runs))).decode() if len(runs) > 1 else None


def _pictures(folder: Path) -> dict[str, str]:
    """The figures that a run has, as base64 by caption."""
    paths = {caption: folder / f"{name}.png" for name, caption in CAPTIONS.items()}
    return {
        caption: base64.b64encode(path.read_bytes()).decode()
        for caption, path in paths.items()
        if path.exists()
    }
