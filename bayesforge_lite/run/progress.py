"""One progress bar for all of a fit's chains."""

import sys

from tqdm import tqdm

from bayesforge_lite.data.wording import counted

_PLANNED = "{l_bar}{bar:30}| {n_fmt}/{total_fmt} [{elapsed}<{remaining}]"
_RUNNING_ON = "{desc}: not converged yet, running on: {n_fmt} sweeps [{elapsed}]"
_FILE_MARKS = 4


class Progress:
    """It is redrawn often on a terminal or in a notebook, and only a few times in a file."""

    def __init__(self, chains: int, sweeps: int, is_shown: bool) -> None:
        in_notebook = "ipykernel" in sys.modules
        stream = sys.stdout if in_notebook else sys.stderr  # notebooks paint standard error red
        self._is_live = in_notebook or (is_shown and stream.isatty())
        self._planned, self._done = chains * sweeps, 0
        self._bar = tqdm(
            desc=counted(chains, "chain"),
            total=self._planned,
            disable=not is_shown,
            file=stream,
            bar_format=_PLANNED,
            mininterval=0.1 if self._is_live else 0,
            miniters=1,
        )

    def update(self, sweeps: int) -> None:
        before, self._done = self._done, self._done + sweeps
        if before <= self._planned < self._done:
            self._bar.bar_format = _RUNNING_ON
        if self._is_live or self._mark(before) < self._mark(self._done):
            self._bar.update(self._done - self._bar.n)

    def close(self) -> None:
        self._bar.n = self._done
        self._bar.close()

    def _mark(self, done: int) -> int:
        return _FILE_MARKS * done // self._planned if done <= self._planned else _FILE_MARKS + 1
