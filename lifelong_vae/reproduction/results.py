"""Gives each published cell our number and a verdict."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from lifelong_vae.reproduction.evidence import RunGroup, RunIndex
from lifelong_vae.reproduction.experiment import Experiment, shortfalls
from lifelong_vae.reproduction.plan import Planner
from lifelong_vae.reproduction.published import QUOTED, Cell, Result, cells
from lifelong_vae.reproduction.sizes import built_parameters
from lifelong_vae.reproduction.targets import Target, target
from lifelong_vae.results.estimate import Estimate
from lifelong_vae.results.page import Table
from lifelong_vae.runs.folder import RunFolder
from lifelong_vae.runs.stored_run import StoredRun


def of_cell(cell: Cell, index: RunIndex, planner: Planner) -> Result:
    aim = target(cell)
    evidence = index.best(aim.experiments)
    if not aim.needs_run:
        built = StoredRun(aim.experiments[0].settings(planner.scale, 0))
        evidence = RunGroup([[built]], shortfalls=shortfalls(built))
    if evidence:
        return _marked_if_quoted(judged(cell, evidence))
    obstacles = tuple(planner.obstacles(aim.experiments))
    commands = tuple(experiment.command(planner.scale) for experiment in aim.experiments)
    return _marked_if_quoted(Result(cell, "not run", obstacles, commands))


def of_one_run(folder: RunFolder) -> list[Result]:
    index = RunIndex([StoredRun.read(folder)])
    return [
        _marked_if_quoted(judged(cell, evidence, [experiment]))
        for cell in cells()
        for experiment in target(cell).experiments
        if (evidence := index.best([experiment]))
    ]


def _marked_if_quoted(result: Result) -> Result:
    """A cell that the authors quote has no verdict until we have run its source's protocol."""
    if result.cell.own:
        return result
    verdict = result.verdict if result.is_judged else "quoted"
    return replace(result, verdict=verdict, notes=(QUOTED, *result.notes))


def judged(cell: Cell, evidence: RunGroup, experiments: Sequence[Experiment] = ()) -> Result:
    """If the evidence covers only some of the cell's experiments, `experiments` names them."""
    aim, first = target(cell), evidence.first
    experiments = experiments or aim.experiments
    scale, seed = first.settings.scale, first.settings.seed
    commands = tuple(part.command(scale, seed, evidence.changes) for part in experiments)
    runs = [run for runs in evidence.seeds for run in runs if run.folder]
    extracted = all("extractor" in run.metrics for run in runs)
    if cell.metric in ("fid", "inception_score") and not extracted:
        note = "the run had no extractor; evaluate.py --extractor=… adds this score"
        return Result(cell, "not run", (note,))
    if cell.metric == "inception_score" and any(
        cell.metric not in run.metrics["overall"] for run in runs
    ):
        return Result(cell, "not run", ("the extractor had no logits, which this score needs",))
    if cell.row == "Student" and not getattr(first.settings, "student", True):
        return Result(cell, "not run", ("the run had no student",))

    departures = evidence.departures
    is_routed_by_task = all("per_task_routing" in run.metrics for run in runs)
    if "per_task_routing" in aim.score and not is_routed_by_task:
        aim = replace(aim, score=aim.score[1:])
        departures += ("routed by image; evaluate.py adds the score by task",)
    try:
        values = [fmean(_score(cell, aim, run) for run in runs) for runs in evidence.seeds]
    except (LookupError, TypeError):
        note = "its metrics.json lacks this score; evaluate.py rewrites it"
        return Result(cell, "not run", (note,))
    estimate = Estimate.of(values)
    if len(experiments) < len(aim.experiments):
        departures += (f"the published cell is the mean of {len(aim.experiments)} experiments",)
    if cap := dict(experiments[0].flags).get("max_components"):
        counts = sorted({run.metrics["components"] for run in runs})
        if counts != [cap]:
            departures += (f"{cell.row} ended with {' or '.join(map(str, counts))}",)
    remarks = aim.choices, cell.note and f"the published value: {cell.note}"
    return Result(
        cell,
        "not comparable" if departures else cell.verdict(estimate.mean),
        departures or tuple(filter(None, remarks)),
        commands if runs else (f"python reproduce.py --tables={cell.table} --scale={scale}",),
        *estimate,
        "; ".join(sorted({run.hardware for run in runs})),
        sum(run.metrics["train_seconds"] for run in runs) / len(values),
    )


def _score(cell: Cell, aim: Target, run: StoredRun) -> Any:
    if aim.score:
        value: Any = run.metrics
        for key in aim.score:
            value = value[key]
        return value
    if cell.row == "Student":
        return built_parameters(run.settings, 1)["student"]
    # Under any other method, and before a run, the mixture grows or not with every task.
    grown = run.metrics.get("components") if cell.row == "LIMix" else None
    return built_parameters(run.settings, grown or len(run.settings.sources))["whole"]


def beside_published(results: Sequence[Result]) -> str:
    rows = []
    for result in results:
        place = f"{result.cell.table}: {result.cell.label}"
        rows.append([place, result.ours_text, result.published_text, result.marked_verdict])
    table = Table("Beside the papers", ["", "ours", "published", "verdict"], rows)
    notes = dict.fromkeys(note for result in results for note in result.notes)
    return "\n".join([table.as_text(), *(f"  {note}" for note in notes)])
