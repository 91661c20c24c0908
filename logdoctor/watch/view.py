"""What `watch` shows while it runs: a live status at a terminal, and plain lines otherwise."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from rich.console import Console
from rich.live import Live

from logdoctor.model import wording
from logdoctor.render.terminal.diagnosis import render_text
from logdoctor.render.terminal.sparkline import sparklines
from logdoctor.render.terminal.styled import VERDICT_STYLES, Styled, as_rich_text, show, width_of
from logdoctor.report.audience import Audience, Redaction
from logdoctor.report.finished import FinishedReport
from logdoctor.watch.passthrough import point_at_nothing


class View:
    """Shows things on a stream for as long as that takes them. A logout or a full disk does not end the watching."""

    def __init__(self, stream: TextIO | None, redact: bool, may_redraw: bool) -> None:
        self._stream = stream
        self._redaction = Redaction(Audience.OWNER, redact)
        self._redraws = may_redraw and stream is not None and stream.isatty()
        self._live: Live | None = None
        self._announced: set[tuple[int, str]] = set()
        self._pending: set[tuple[int, str]] = set()

    def say(self, text: str, style: str = "") -> None:
        """Prints a line with the time."""
        self._print([[(f"logdoctor {time.strftime('%H:%M:%S')} ", "dim"), (self._redaction.apply(text), style)]])

    def announce(self, report: FinishedReport, at_once: bool) -> None:
        """Tells each problem once it has held for two updates: the newest step may be one that a scaler skips."""
        current = {(f["attempt"], f["rule"]): f for f in report.data["findings"] if f["severity"] != "info"}
        for key, finding in current.items():
            if key not in self._announced and (at_once or key in self._pending):
                self._announced.add(key)
                style = "red" if finding["severity"] == "error" else "yellow"
                self.say(f"{finding['severity']}: {finding['rule']}: {finding['summary']}", style)
        self._pending = set(current)

    def forget_findings(self) -> None:
        """Lets every problem be told again, as for another run."""
        self._announced.clear()

    def report(self, report: FinishedReport) -> None:
        """Prints the report that `diagnose` would."""
        if self._stream:
            self._print([[], *render_text(report, width_of(self._stream))])

    def status(self, report: FinishedReport, silence: float) -> None:
        """Redraws the verdict, the progress and the sparklines, at a terminal."""
        if not self._redraws or not self._stream:
            return
        verdict, total = report.data["verdict"], report.data["attempts"][-1]["total_steps"]
        where = wording.place(report.latest_point) if report.latest_point else "no training output yet"
        where += f" of {total}" if total else ""
        about = f"  {report.data['sources'][0]} · {where} · last output {wording.duration(silence)} ago"
        lines = [
            [(verdict.upper(), VERDICT_STYLES[verdict]), (about, "dim")],
            *sparklines(report.latest_trends, width_of(self._stream)),
        ]
        self._live = self._live or Live(console=Console(file=self._stream), auto_refresh=False, transient=True)
        with self._unless_broken():
            self._live.start()
            self._live.update(as_rich_text(lines, self._stream), refresh=True)

    def clear(self) -> None:
        """Removes the status until its next update."""
        live, self._live = self._live, None
        if live:
            with self._unless_broken():
                live.stop()

    def _print(self, lines: Iterable[Styled]) -> None:
        """Prints the lines in place of the status."""
        self.clear()
        if self._stream:
            with self._unless_broken():
                show(lines, self._stream)

    @contextmanager
    def _unless_broken(self) -> Iterator[None]:
        """Discards this and all later output if the stream fails."""
        try:
            yield
        except OSError:
            if self._stream:
                point_at_nothing(self._stream.fileno())
