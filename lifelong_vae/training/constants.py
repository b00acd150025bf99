"""Notices the Python values that get compiled into a step, so that none of them can go stale."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Number
from typing import TYPE_CHECKING, Any

from lifelong_vae.data.examples import Examples
from lifelong_vae.lazy import np


class Constants:
    """The attributes that were read while a step was traced, and what they held."""

    def __init__(self) -> None:
        self._read: dict[tuple[Watched, str], Any] = {}

    @contextmanager
    def recording(self) -> Iterator[None]:
        token = _recorder.set(self._read)
        try:
            yield
        finally:
            _recorder.reset(token)

    @property
    def changed(self) -> list[str]:
        """The names of those that now hold something else."""
        return [
            name
            for (owner, name), old in self._read.items()
            if _fingerprint(getattr(owner, name)) != old
        ]


_recorder: ContextVar[dict[Any, Any] | None] = ContextVar("recorder", default=None)


class Watched:
    if not TYPE_CHECKING:  # Or else mypy would allow any attribute.

        def __getattribute__(self, name: str) -> Any:
            value, read = super().__getattribute__(name), _recorder.get()
            if read is not None:
                # A property's own reads are recorded in its place.
                is_computed = hasattr(getattr(type(self), name, None), "__get__")
                if not is_computed or name in super().__getattribute__("__dict__"):
                    read[self, name] = _fingerprint(value)
            return value


class _Identity:
    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


def _fingerprint(value: Any) -> Any:
    if isinstance(value, Examples):
        value = value.columns
    if isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, list | tuple | set):
        return list(map(_fingerprint, value))
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    return repr(value) if isinstance(value, Number | str) else _Identity(value)
