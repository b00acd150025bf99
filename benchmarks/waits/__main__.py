"""Times each script and each method of `Model`, at a usual size and at ten times that."""

import argparse
from pathlib import Path

from benchmarks.waits import calls, commands
from benchmarks.waits.measuring import Cost, Row

HEADER = """\
| Wait | Usual size | Time | At ten times that | MiB | Arithmetic | Our time over a peer's |
|---|---|--:|--:|--:|--:|---|"""


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def share(cost: Cost) -> str:
    return "" if cost.arithmetic is None else f"{cost.arithmetic / cost.seconds:.0%}"


def line(row: Row) -> str:
    """A pair of figures is for the usual size and for ten times that."""
    usual, tenfold = row.usual, row.tenfold
    cells = (
        row.name,
        row.grows,
        duration(usual.seconds) + (f" ({duration(row.first)} at first)" if row.first else ""),
        f"×{tenfold.seconds / usual.seconds:.1f}",
        f"{usual.mebibytes:,.0f}, {tenfold.mebibytes:,.0f}",
        ", ".join(filter(None, map(share, (usual, tenfold)))),
        "; ".join(
            f"{name}: {usual.seconds / first:.2f}, {tenfold.seconds / second:.2f}"
            for name, first, second in row.peers
        ),
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.waits", description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the rows' names or sizes")
    parser.add_argument("--peers", help="a Python that has PyTorch, Avalanche and scikit-learn")
    parser.add_argument("--jax", help="a Python that has our JAX requirements")
    parser.add_argument("--release", type=Path, help="a checkout of an earlier version")
    options = parser.parse_args()
    peers = commands.Peers(options.peers, options.jax, options.release)
    print(HEADER, flush=True)
    for module in (commands, calls):
        for row in module.rows(peers, options.only):
            print(line(row), flush=True)


main()
