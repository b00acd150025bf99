"""The errors and warnings whose message is all that a user needs to see."""

import sys


class InputError(Exception):
    """A setting, a data source or a run folder cannot be used, for the stated reason."""


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr, flush=True)
