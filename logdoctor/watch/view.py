"""What `watch` shows while it runs: a live status at a terminal, and plain lines otherwise."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from logdoctor.model import wording
from logdoctor.pipeline import Analysis
from logdoctor.render.terminal.sparkline import sparklines
from logdoctor.render.terminal.styled import VERDICT_STYLES, Styled, as_rich_text, show, width_of
from logdoctor.report.redact import Redactor

if TYPE_CHECKING:
    from rich.live import Live


class View:
    def __init__(self, stream: TextIO, redact: bool, may_redraw: bool) -> None:
        self.stream = stream
        self._mask = Redactor(identities=False) if redact else str
        self._live: Live | None = None
        if may_redraw and stream.isatty():
            from rich import console, live

            self._live = live.Live(console=console.Console(file=stream), auto_refresh=False, transient=True)
            self._live.start()

    def say(self, text: str, style: str = "") -> None:
        line: Styled = [(f"logdoctor {time.strftime('%H:%M:%S')} ", "dim"), (self._mask(text), style)]
        if self._live:
            self._live.console.print(as_rich_text([line], self.stream))
        else:
            show([line], self.stream)

    def status(self, analysis: Analysis, silence: float) -> None:
        if not self._live:
            return
        attempt, verdict, root = analysis.timeline.attempts[-1], analysis.data["verdict"], analysis.judgement.root
        where = wording.place(attempt.last) if attempt.last else "no training output yet"
        total = f" of {attempt.track.total}" if attempt.track and attempt.track.total else ""
        about = (
            f"  {self._mask(analysis.sources[0].name)} · {where}{total} · last output {wording.duration(silence)} ago"
        )
        onset = root.onset if root and root.attempt == attempt.number else None
        lines = [
            [(verdict.upper(), VERDICT_STYLES[verdict]), (about, "dim")],
            *sparklines(attempt, onset, width_of(self.stream)),
        ]
        self._live.update(as_rich_text(lines, self.stream), refresh=True)

    def clear(self) -> None:
        if self._live:
            self._live.update("", refresh=True)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """So that another program's output is not drawn over."""
        self.clear()
        yield
        if self._live:
            print(file=self.stream)

    def stop(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None
