"""One self-contained page for one or more evaluated runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lifelong_vae.data.labels import class_names
from lifelong_vae.data.names import as_text
from lifelong_vae.engine.records import events
from lifelong_vae.results import captions
from lifelong_vae.results.figures import as_png, shortened, styled
from lifelong_vae.results.page import Block, Details, Facts, Heading, Page, Paragraph, Picture
from lifelong_vae.results.risk_plots import summed_risks
from lifelong_vae.results.tables import facts, shortfall, tables

if TYPE_CHECKING:
    from lifelong_vae.runs.stored_run import StoredRun


@styled()
def run_report(runs: Sequence[StoredRun]) -> str:
    if len(runs) == 1:
        return Page(runs[0].settings.title, list(_blocks(runs[0], "", level=2))).render("html")
    blocks: list[Block] = list(_summed_risks(runs))
    for number, run in enumerate(runs, 1):
        blocks.append(Heading(f"{number}. {run.settings.title}", f"run{number}"))
        blocks += _blocks(run, f"run{number}-", level=3)
    return Page("lifelong-vae", blocks).render("html")


def _blocks(run: StoredRun, prefix: str, level: int) -> Iterator[Block]:
    """The sections of one run's report, with the model's pictures first."""
    yield from (Paragraph(note, is_note=True) for note in _notes(run))
    flags = Details("All flags", [Facts(run.config["settings"])])
    sections: dict[str, Sequence[Block]] = {
        "Pictures": _pictures(run, captions.OF_THE_MODEL),
        "Scores": [Facts(facts(run.metrics)), *tables(run.metrics)],
        "Training": _pictures(run, captions.OF_TRAINING),
        "Data": [Facts(_data_facts(run.config)), *_pictures(run, captions.OF_THE_DATA)],
        "Settings": [Facts(_code_facts(run)), flags],
    }
    for title, blocks in sections.items():
        if blocks:
            yield Heading(title, f"{prefix}{title.lower()}", level)
            yield from blocks


def _notes(run: StoredRun) -> Iterator[str]:
    if (scale := run.settings.scale) != "paper":
        yield f"This ran at the {scale} scale, so its numbers are not comparable with the paper's."
    if parent := run.settings.continue_from:
        yield f"This carries on from {parent}. Its scores are on the new data alone."
    if run.settings.validation:
        yield "These scores are on held-out training images."
    if words := shortfall(run.metrics):
        yield f"Note that {words}."


def _pictures(run: StoredRun, figures: Mapping[str, str]) -> list[Picture]:
    return [Picture(text, png) for name, text in figures.items() if (png := run.figure(name))]


def _data_facts(config: dict[str, Any]) -> dict[str, Any]:
    by_name = {}
    for name, source in config["sources"].items():
        by_name[as_text(name)] = source["summary"].replace("\n", "; ")
        if len(classes := source["train"].get("classes", ())) > 10:
            by_name[f"all classes of {as_text(name)}"] = ", ".join(classes)
    if "classes" in config:
        by_name["classes, in order"] = ", ".join(class_names(config["classes"]))
    return by_name


def _code_facts(run: StoredRun) -> dict[str, Any]:
    backbone, plugins = run.config.get("backbone", {}), run.config["plugins"] or {}
    return {
        **{f"backbone, {name}": value for name, value in backbone.items()},
        "version": run.config["version"],
        **{f"plugin {name}": digest[:12] for name, digest in plugins.items()},
        "device": run.hardware,
    }


def _summed_risks(runs: Sequence[StoredRun]) -> Iterator[Picture]:
    """One picture of all the runs that classify tasks, if there are several."""
    curves = []
    for number, run in enumerate(runs, 1):
        if events(history := run.history, "target_risk"):
            settings = run.settings
            sharing = "" if getattr(settings, "share_trunks", True) else ", nothing shared"
            label = f"{number}. {settings.method}{sharing}: {shortened(settings.tasks)}"
            curves.append((label, history, settings.epochs))
    if len(curves) > 1:
        caption = "The runs' test errors, summed over the tasks learned so far."
        yield Picture(caption, as_png(summed_risks(curves)))
