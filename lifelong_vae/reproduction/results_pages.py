"""Our numbers beside the published ones, as HTML, CSV, Markdown and LaTeX."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from lifelong_vae.reports import pages
from lifelong_vae.reports.figures import as_png, styled
from lifelong_vae.reproduction import claims
from lifelong_vae.reproduction.claims import Judgement
from lifelong_vae.reproduction.published import METRICS, TITLES, VERDICTS, Result, notes_on
from lifelong_vae.reproduction.results_plots import against_published, sweep

_DATA_SETS_DOWN = ("limix-1", "limix-3", "limix-4", "limix-5", "limix-6")
_COLUMNS = "table,row,column,metric,published,ours,ours_sd,seeds,verdict,reason"
_CLAIM_COLUMNS = "table,column,claim,published_gap,our_gap,scale,seeds,verdict"


@dataclass(frozen=True)
class Picture:
    caption: str
    png: bytes | None = None


@dataclass(frozen=True)
class Exhibit:
    name: str
    title: str
    pictures: list[Picture]


@dataclass(frozen=True)
class Grid:
    """One table, laid out as in its paper."""

    name: str
    results: list[Result]
    columns: list[tuple[str, str]]
    """Each one's group, and its name within that."""
    rows: dict[str, list[Result | None]]

    @property
    def title(self) -> str:
        return TITLES[self.name]

    @property
    def groups(self) -> list[tuple[str, int]]:
        return [(name, len(list(span))) for name, span in groupby(g for g, _ in self.columns)]

    @property
    def notes(self) -> list[str]:
        return notes_on(self.results)


@styled()
def render(
    results: Sequence[Result], exhibits: Sequence[Exhibit], judgements: Sequence[Judgement] = ()
) -> dict[str, str]:
    """Each file's text by its name."""
    grids = [_grid(name, [each for each in results if each.cell.table == name]) for name in TITLES]
    environment = pages.environment(__file__)
    swept = {grid.name: sweep(grid.results) for grid in grids}
    overview = against_published(results)
    context: dict[str, Any] = {
        "summaries": {paper: claims.summary(judgements, paper) for paper in claims.PAPERS.values()},
        "judgements": [each for each in judgements if each.verdict != "not run"],
        "grids": grids,
        "exhibits": exhibits,
        "counts": count_verdicts(results),
        "meanings": VERDICTS,
        "without_data": sum("missing data" in each.reason for each in results),
        "hardware": sorted({one for each in results for one in each.hardware.split("; ")} - {""}),
        "overview": overview and as_png(overview),
        "sweeps": {name: as_png(figure) for name, figure in swept.items() if figure},
    }
    files = {"report.html": "html", "results.md": "md", "results.tex": "tex"}
    texts = {
        name: environment.get_template(f"results.{kind}.jinja").render(context)
        for name, kind in files.items()
    }
    texts["results.csv"] = _as_csv(_COLUMNS, map(_result_row, results))
    texts["claims.csv"] = _as_csv(_CLAIM_COLUMNS, map(_claim_row, judgements))
    return texts


def count_verdicts(results: Sequence[Result]) -> dict[str, int]:
    return {name: sum(each.verdict == name for each in results) for name in VERDICTS}


def _grid(name: str, results: list[Result]) -> Grid:
    placed = {}
    for each in results:
        cell, metric = each.cell, METRICS[each.cell.metric].label
        if name in _DATA_SETS_DOWN:
            placed[cell.column, (metric, cell.row)] = each
        else:
            placed[cell.row, (cell.column, metric)] = each
    columns = list(dict.fromkeys(column for _, column in placed))
    groups = [group for group, _ in columns]
    columns.sort(key=lambda column: groups.index(column[0]))
    rows = {row: [placed.get((row, column)) for column in columns] for row, _ in placed}
    return Grid(name, results, columns, rows)


def _result_row(result: Result) -> list[Any]:
    cell = result.cell
    place, numbers = (cell.table, cell.row, cell.column, cell.metric), (cell.value, result.ours)
    return [*place, *numbers, result.sd, result.seeds, result.verdict, result.reason]


def _claim_row(judgement: Judgement) -> list[Any]:
    claim = judgement.claim
    place, gaps = (
        (claim.winner.table, claim.winner.column),
        (claim.published_gap, judgement.our_gap),
    )
    return [*place, claim.text, *gaps, judgement.scale, judgement.seeds, judgement.verdict]


def _as_csv(header: str, rows: Iterable[list[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header.split(","))
    writer.writerows([f"{x:.12g}" if isinstance(x, float) else x for x in row] for row in rows)
    return text.getvalue()
