"""What is too large to load, and is refused before any of it is."""

import os

from data.errors import InputError

MOST_PIXELS = 250_000_000
"""In one image. The largest camera sensors give 200 million."""


def check_fits(size: int, what: str, advice: str) -> None:
    """Training makes a second copy of its images, so they may take half of the memory."""
    limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    if size > limit:
        raise InputError(
            f"{what} would take {size / 2**30:,.1f} GiB, and the limit is half of this machine's "
            f"memory, {limit / 2**30:,.1f} GiB; {advice}"
        )
