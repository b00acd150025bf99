"""The papers' claims that one method beats another, and whether our runs bear them out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

from lifelong_vae.config.settings import SCALES
from lifelong_vae.reproduction import results
from lifelong_vae.reproduction.evidence import Evidence, Shelf
from lifelong_vae.reproduction.published import METRICS, Cell, cells
from lifelong_vae.reproduction.targets import target

PAPERS = {"limix": "LIMix", "ocm": "OCM"}
"""By the first word of their tables' names. The name is also in each row of the paper's method."""
VERDICTS = ("holds", "tie", "fails", "not run")
_ONE_VAE, _RANDOM_MEMORY = "VAE-ELBO-OCM", "VAE-ELBO-Random"
_OPENINGS = {
    "holds": "At the {} scale it holds that",
    "tie": "At the {} scale it is too close to say that",
    "fails": "At the {} scale it fails that",
}


@dataclass(frozen=True)
class Claim:
    """Two cells of one column, of which the paper's own is the better."""

    winner: Cell
    loser: Cell

    @property
    def paper(self) -> str:
        return PAPERS[self.winner.table.partition("-")[0]]

    @property
    def text(self) -> str:
        return f"{self.winner.row} beats {self.loser.row} in {METRICS[self.winner.metric].label}"

    @property
    def published_gap(self) -> float:
        return self.gap(self.winner.value, self.loser.value)

    def gap(self, winner: float, loser: float) -> float:
        """Above 0 if the first score is the better, whichever way the metric points."""
        return round(METRICS[self.winner.metric].direction * (winner - loser), 9)


@dataclass(frozen=True)
class Judgement:
    claim: Claim
    our_gap: float | None = None
    scale: str = ""
    seeds: int = 0
    """Of the method that has fewer."""
    notes: tuple[str, ...] = ()
    """How the data or the extractor differ from the paper's."""

    @property
    def verdict(self) -> str:
        if self.our_gap is None:
            return "not run"
        if abs(self.our_gap) <= self.claim.winner.tolerance:
            return "tie"
        return "holds" if self.our_gap > 0 else "fails"


@cache
def claims() -> tuple[Claim, ...]:
    """In each column, the best row of the paper's method against each row that it beats there."""
    columns: dict[tuple[str, str, str], list[Cell]] = defaultdict(list)
    for cell in cells():
        if METRICS[cell.metric].direction:
            columns[cell.table, cell.column, cell.metric].append(cell)
    found = []
    for (table, _, metric), column in columns.items():
        paper, rows = PAPERS[table.partition("-")[0]], {cell.row: cell for cell in column}
        if own := [cell for cell in column if paper in cell.row]:
            best = max(own, key=lambda cell: METRICS[metric].direction * cell.value)
            found += [Claim(best, other) for other in column]
        if rows.keys() >= {_ONE_VAE, _RANDOM_MEMORY}:
            found.append(Claim(rows[_ONE_VAE], rows[_RANDOM_MEMORY]))
    return tuple(claim for claim in dict.fromkeys(found) if claim.published_gap > 0)


def judge(claim: Claim, shelf: Shelf) -> Judgement:
    """By the largest runs of both methods that share a scale and data, with no setting changed."""
    sides = (claim.winner, claim.loser)
    candidates = (shelf.every(target(cell).experiments) for cell in sides)
    for pair in product(*candidates):
        if any(runs.changes for runs in pair) or _conditions(pair[0]) != _conditions(pair[1]):
            continue
        winner, loser = map(results.judged, sides, pair)
        if winner.ours is not None and loser.ours is not None:
            scale, seeds = pair[0].first.settings.scale, min(winner.seeds, loser.seeds)
            notes = tuple(note for note in pair[0].shortfalls if not note.startswith("run at"))
            return Judgement(claim, claim.gap(winner.ours, loser.ours), scale, seeds, notes)
    return Judgement(claim)


def _conditions(evidence: Evidence) -> object:
    """Its shortfalls name the scale, any incomplete source and any other extractor."""
    return evidence.shortfalls, evidence.first.data()


def summary(judgements: Sequence[Judgement], paper: str) -> list[str]:
    """A few sentences: how many claims have each verdict, and then which they are."""
    own = [each for each in judgements if each.claim.paper == paper]
    holds, ties, fails, not_run = (sum(j.verdict == name for j in own) for name in VERDICTS)
    made = f"{paper}'s tables make {len(own)} claims that one method beats another"
    if not_run == len(own):
        return [f"{made}, and none has been run."]
    tally = f"Of the {len(own) - not_run} that were run, {holds} hold, {ties} tie and {fails} fail."
    sentences = [f"{made}. {tally}"]
    for scale, (verdict, opening) in product(SCALES, _OPENINGS.items()):
        if alike := [each.claim for each in own if (each.scale, each.verdict) == (scale, verdict)]:
            sentences.append(f"{opening.format(scale)} {_in_words(alike)}.")
    return sentences


def _in_words(some: Sequence[Claim]) -> str:
    """Rivals that are beaten in the same columns are named together."""
    places: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for claim in some:
        metric = claim.winner.metric
        named = "" if metric in ("accuracy", "log_likelihood") else f" ({METRICS[metric].label})"
        places[claim.winner.row, claim.loser.row][claim.winner.column + named] = None
    rivals: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (winner, loser), columns in places.items():
        rivals[winner, _listed(list(columns))].append(loser)
    clauses = (f"{who} beats {_listed(whom)} on {where}" for (who, where), whom in rivals.items())
    return "; that ".join(clauses)


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
