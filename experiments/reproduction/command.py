"""What `reproduce.py` does. It loads no backend, and so holds no GPU, until its runs have ended."""

from collections.abc import Sequence

from data.errors import InputError
from data.sources import advice
from evaluation.published import cells
from experiments import startup
from experiments.reproduction import dispatch
from experiments.reproduction.evidence import Shelf
from experiments.reproduction.experiment import runs_in
from experiments.reproduction.options import Options
from experiments.reproduction.plan import Planned, Planner, table_names
from experiments.run_folder import write_text
from experiments.settings import SCALES, Places, listed


def reproduce(options: Options, places: Places) -> None:
    tables = table_names(listed(options.tables))
    startup.chosen_backend()
    if options.report_only and not options.runs_dir.is_dir():
        raise InputError(f"there is no folder {options.runs_dir} to report on")
    planner = Planner(options.scale, places, options.runs_dir)
    if options.dry_run or not options.report_only:
        planned = planner.plan(tables, options.seeds, runs_in(options.runs_dir))
        if options.dry_run:
            _list(planned, places)
            return
        _summarise(planned, places)
        _train([run for run in planned if run.state == "to do"], planner, options)
    _report(tables, planner, options)
    if planner.failures:
        raise InputError(f"{len(planner.failures)} of the runs failed; the same command retries")


def _summarise(planned: Sequence[Planned], places: Places) -> None:
    states = [run.state for run in planned]
    counts = (f"{states.count(state)} {state}" for state in ("finished", "to do", "without data"))
    print(f"{len(planned)} runs: {', '.join(counts)}", flush=True)
    if missing := sorted({name for run in planned if not run.finished for name in run.missing}):
        lines = [advice(name, places.data_dir) for name in missing]
        print("\n  ".join(["Missing data:", *lines]), flush=True)


def _list(planned: Sequence[Planned], places: Places) -> None:
    device = startup.start()
    from evaluation.tables import duration
    from experiments.reproduction.sizes import estimated_seconds, operations

    totals = {"finished": 0.0, "to do": 0.0, "without data": 0.0}
    for run in planned:
        seconds = estimated_seconds(run.settings)
        totals[run.state] += seconds
        print(f"{run.state:12} {duration(seconds):>9}  {run.command}", flush=True)
    _summarise(planned, places)
    work = sum(operations(run.settings) for run in planned)
    print(f"All of them take about {work / 1e15:,.1f} PFLOP.")
    print(
        f"A rough estimate of the training time, one run after another on {device.name}: "
        f"{duration(totals['to do'])}, and {duration(totals['without data'])} more with all the "
        "data. Start-up and scoring come on top."
    )


def _train(runs: Sequence[Planned], planner: Planner, options: Options) -> None:
    if not runs:
        return
    logs = options.runs_dir / "logs"
    print(f"Each run's output goes to {logs}", flush=True)
    if options.executor == "slurm":
        outcomes = dispatch.on_slurm(runs, planner.places, logs, options.slurm)
    else:
        outcomes = dispatch.locally(runs, planner.places, logs, options.workers)
    for number, (run, failure) in enumerate(outcomes, 1):
        print(f"{number}/{len(runs)} {'failed' if failure else 'done'}: {run.command}", flush=True)
        if failure:
            print(f"  {failure}", flush=True)
            planner.failures[run.settings] = failure


def _report(tables: Sequence[str], planner: Planner, options: Options) -> None:
    startup.start()
    from evaluation import results_pages
    from evaluation.tables import beside_published
    from experiments.reproduction import gallery, results

    scales = SCALES[SCALES.index(options.scale) :]
    runs = [run for run in runs_in(options.runs_dir) if run.settings.seed < options.seeds]
    shelf = Shelf(run for run in runs if run.settings.scale in scales)
    judged = [results.of_cell(cell, shelf, options.scale, planner.obstacles) for cell in cells()]
    exhibits = gallery.exhibits(shelf, options.scale, planner.obstacles)
    for name, text in results_pages.render(judged, exhibits).items():
        write_text(options.runs_dir / name, text)
    if chosen := [each for each in judged if each.cell.table in tables and each.cell.own]:
        print(f"\n{beside_published(chosen)}")
    counts = results_pages.count_verdicts(judged)
    print(f"\nAll {len(judged)} cells: {', '.join(f'{n} {name}' for name, n in counts.items())}")
    print(f"Report: {options.runs_dir / 'report.html'}")
