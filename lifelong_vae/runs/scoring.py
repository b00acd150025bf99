"""Scores a trained learner, and writes its metrics, figures and report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lifelong_vae.data.errors import InputError, warn
from lifelong_vae.data.labels import ARRAYS
from lifelong_vae.data.names import as_text
from lifelong_vae.evaluation.cost import size_and_cost
from lifelong_vae.evaluation.evaluator import Evaluator
from lifelong_vae.evaluation.feature_scores import keep_earlier_scores
from lifelong_vae.evaluation.scenario import load_scenario
from lifelong_vae.experiments.options import Places
from lifelong_vae.results import figures, tables
from lifelong_vae.results.captions import CAPTIONS
from lifelong_vae.results.report import run_report
from lifelong_vae.results.run_figures import figures_of
from lifelong_vae.runs import configuration, novelty, outputs, provenance
from lifelong_vae.runs.folder import RunFolder, write_json, write_text
from lifelong_vae.runs.restoring import finished
from lifelong_vae.runs.stored_run import StoredRun
from lifelong_vae.runs.stored_settings import stored_settings, with_trusted_extractor


@figures.styled()
def score_and_report(evaluator: Evaluator, folder: RunFolder) -> None:
    print("Evaluating", flush=True)
    settings = evaluator.settings
    metrics = {
        **({"scored_on": "validation"} if settings.validation else {}),
        **({"given": settings.advantages} if settings.advantages else {}),
        **evaluator.metrics(),
        **size_and_cost(evaluator.scenario, evaluator.learner),
    }
    drawn = figures_of(evaluator, metrics)
    keep_earlier_scores(metrics, folder.metrics)
    write_json(folder.metrics, metrics)
    for name in CAPTIONS.keys() - drawn.keys():
        folder.figure(name).unlink(missing_ok=True)
    figures.save(drawn, folder.figures)
    write_text(folder.report, run_report([StoredRun.read(folder)]))
    print(f"\n{tables.summary_text(settings.title, metrics)}", flush=True)
    print(f"\nReport: {as_text(str(folder.report))}", flush=True)
    if shortfall := tables.shortfall(metrics):
        warn(shortfall)


def evaluate(
    run_dirs: Sequence[Path], places: Places, page: Path | None, extractor: str | None = None
) -> None:
    """What `evaluate.py` does."""
    if page is not None:
        outputs.check_page(page)
    folders = list(map(RunFolder, run_dirs))
    for folder, settings in [(folder, stored_settings(folder)) for folder in folders]:
        folder.refuse_saved_model()
        if ARRAYS in folder.source_facts("kind").values():
            raise InputError(f"{folder.path} kept no copy of its arrays; score it from Python")
        if extractor:
            settings = replace(settings, extractor=extractor)
        else:
            settings = with_trusted_extractor(settings)
        if why := provenance.other_plugins(folder, settings):
            warn(why)
        inherited = configuration.inherited_from(folder, settings)
        scenario = load_scenario(settings, places, inherited, purpose="rescore")
        configuration.check_sources(folder, scenario)
        with folder.locked():
            novelty.write_detector(scenario, folder)
            score_and_report(finished(scenario, folder), folder)
    if page is not None:
        write_text(page, run_report(list(map(StoredRun.read, folders))))
        print(f"Report of all runs: {page}")
