"""One self-contained page for one or more evaluated runs."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from evaluation.tables import facts, tables

CAPTIONS = {
    "reconstructions": "Test images, with their reconstructions below them.",
    "samples": "What each component generates.",
    "interpolations": "Straight lines in latent space between the two test images at the ends.",
    "learning_curves": "Each task's loss as training goes on. A grey line starts a new task.",
    "gate": "Before each task, how far it is from each component. V is the threshold to grow.",
    "likelihood": "The likelihood of test images along the stream, from few images and draws.",
    "elbo": "The fit to the memory, and to a sample of the whole stream, past and future.",
    "memory": "The long-term memory at the end of the stream.",
    "transfer": "Each batch before and after it is learned, against a VAE that remembers all.",
}


@dataclass(frozen=True)
class Section:
    title: str
    config: dict[str, Any]
    metrics: dict[str, Any]
    figures: Path


def render(sections: Sequence[Section]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    template = environment.get_template("report.html.jinja")
    return template.render(sections=sections, facts=facts, tables=tables, pictures=_pictures)


def _pictures(folder: Path) -> dict[str, str]:
    """The figures that a run has, as base64 by caption."""
    paths = {caption: folder / f"{name}.png" for name, caption in CAPTIONS.items()}
    return {
        caption: base64.b64encode(path.read_bytes()).decode()
        for caption, path in paths.items()
        if path.exists()
    }
