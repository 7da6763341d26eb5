"""The private switch with which tests force routes, and see which ones were taken."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from . import _core, _settings

STEPS = _core.step_names()


@dataclass
class Trace:
    """What the successful calls in a block did."""

    peak_bytes: int = 0
    steps: set[str] = field(default_factory=set)

    def record(self, peak_bytes: int, steps: int, /) -> None:
        self.peak_bytes = max(self.peak_bytes, peak_bytes)
        self.steps.update(name for bit, name in enumerate(STEPS) if steps >> bit & 1)


@contextmanager
def traced(*, disable: Iterable[str] = (), index_limit: int | None = None) -> Iterator[Trace]:
    """Record the calls in the block. A disabled step acts as if it had declined or failed."""
    trace = Trace()
    outer = _settings.current.get()
    settings = outer._replace(
        index_limit=index_limit or outer.index_limit,
        disabled_steps=outer.disabled_steps | sum(1 << STEPS.index(name) for name in set(disable)),
        log=trace,
    )
    with _settings.applied(settings):
        yield trace
