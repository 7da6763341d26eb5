"""A progress bar for calls that turn out to be long."""

import time
from typing import Any

DELAY_SECONDS = 2.0


class Progress:
    """Is told the share that is done. tqdm is only imported once there is something to show."""

    def __init__(self, label: str, wanted: bool | None) -> None:
        self._label, self._wanted = label, wanted
        self._start = time.monotonic()
        self._bar: Any = None

    def __call__(self, share: float) -> None:
        if self._bar is None and self._is_due():
            from tqdm.auto import tqdm

            self._bar = tqdm(
                desc=self._label,
                total=1.0,
                disable=False if self._wanted else None,  # None leaves out pipes and files.
                leave=False,
                bar_format="{l_bar}{bar}| {elapsed}",
            )
        if self._bar is not None:
            self._bar.update(max(share - self._bar.n, 0))

    def _is_due(self) -> bool:
        if self._wanted is None:
            return time.monotonic() - self._start >= DELAY_SECONDS
        return self._wanted

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
