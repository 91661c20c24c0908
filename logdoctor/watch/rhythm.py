"""Notices when a run that printed regularly has gone silent."""

from collections import deque
from statistics import median

_FEWEST_GAPS = 5


class Rhythm:
    def __init__(self, interval: float, now: float) -> None:
        self._interval = interval
        self._last = now
        self._gaps: deque[float] = deque(maxlen=200)
        self._warned = self._heard = False

    def heard(self, now: float) -> None:
        if self._heard:
            self._gaps.append(now - self._last)
        self._last, self._warned, self._heard = now, False, True

    def silence(self, now: float) -> float:
        return now - self._last

    def has_settled(self, now: float, intervals: int) -> bool:
        """Whether it has been quiet for clearly longer than it usually is."""
        return self.silence(now) >= max(intervals * self._interval, 3 * max(self._gaps, default=0))

    def went_silent(self, now: float) -> bool:
        """True once per silence. Pauses that it has made before, as for evaluation, raise the bar."""
        if self._warned or len(self._gaps) < _FEWEST_GAPS:
            return False
        self._warned = self.silence(now) > max(30 * self._interval, 10 * median(self._gaps), 2 * max(self._gaps))
        return self._warned
