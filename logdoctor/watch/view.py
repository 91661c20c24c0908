"""What `watch` shows while it runs: a live status at a terminal, and plain lines otherwise."""

import time
from typing import TextIO

from rich.console import Console
from rich.live import Live

from logdoctor.model import wording
from logdoctor.render.terminal.sparkline import sparklines
from logdoctor.render.terminal.styled import VERDICT_STYLES, as_rich_text, show, width_of
from logdoctor.report.audience import Audience, Redaction
from logdoctor.report.finished import FinishedReport


class View:
    def __init__(self, stream: TextIO, redact: bool, may_redraw: bool) -> None:
        self.stream = stream
        self._redaction = Redaction(Audience.OWNER, redact)
        self._live: Live | None = None
        self._redraws = may_redraw and stream.isatty()

    def say(self, text: str, style: str = "") -> None:
        """Prints a line with the time, in place of the status."""
        self.clear()
        show([[(f"logdoctor {time.strftime('%H:%M:%S')} ", "dim"), (self._redaction.apply(text), style)]], self.stream)

    def status(self, report: FinishedReport, silence: float) -> None:
        """Redraws the verdict, the progress and the sparklines, at a terminal."""
        if not self._redraws:
            return
        verdict, total = report.data["verdict"], report.data["attempts"][-1]["total_steps"]
        where = wording.place(report.latest_point) if report.latest_point else "no training output yet"
        where += f" of {total}" if total else ""
        about = f"  {report.data['sources'][0]} · {where} · last output {wording.duration(silence)} ago"
        lines = [
            [(verdict.upper(), VERDICT_STYLES[verdict]), (about, "dim")],
            *sparklines(report.latest_trends, width_of(self.stream)),
        ]
        self._live = self._live or Live(console=Console(file=self.stream), auto_refresh=False, transient=True)
        self._live.start()
        self._live.update(as_rich_text(lines, self.stream), refresh=True)

    def clear(self) -> None:
        """Removes the status until its next update."""
        if self._live:
            self._live.stop()
            self._live = None
