"""The error whose message is all that a user needs to see."""


class InputError(Exception):
    """A setting, a data source or a run folder cannot be used, for the stated reason."""
