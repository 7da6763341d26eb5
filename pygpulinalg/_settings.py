"""What a thread has asked of the calls that it makes."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, Protocol

_UNLIMITED = 2**62


class Log(Protocol):
    def record(self, peak_bytes: int, steps: int, /) -> None: ...


class Settings(NamedTuple):
    """In the order in which the core reads them. Only tests change the last three."""

    workspace_limit: int = _UNLIMITED
    index_limit: int = 2**31 - 1
    disabled_steps: int = 0
    log: Log | None = None


_DEFAULTS = Settings()
current: ContextVar[Settings] = ContextVar("pygpulinalg_settings", default=_DEFAULTS)


@contextmanager
def applied(settings: Settings) -> Iterator[None]:
    token = current.set(settings)
    try:
        yield
    finally:
        current.reset(token)


@contextmanager
def workspace_limit(nbytes: int | None) -> Iterator[None]:
    """Cap the scratch memory of each call that this thread makes inside the ``with`` block.

    Work is split to fit. Results do not count as scratch. A call that cannot be split any further
    raises MemoryError. ``None`` lifts the cap of an enclosing block.
    """
    limit = _UNLIMITED if nbytes is None else operator.index(nbytes)
    if limit < 0:
        raise ValueError(f"nbytes is {limit}, but it must be at least 0")
    with applied(current.get()._replace(workspace_limit=min(limit, _UNLIMITED))):
        yield
