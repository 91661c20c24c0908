"""The loop of `logdoctor watch`."""

import json
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from logdoctor.api import Report
from logdoctor.config import load_config
from logdoctor.errors import InputError
from logdoctor.ingest.locate import STDIN, is_url
from logdoctor.model import wording
from logdoctor.pipeline import Analysis
from logdoctor.render.files import refuse_overwriting, write_atomically
from logdoctor.render.terminal.report import render_text
from logdoctor.render.terminal.styled import show, width_of
from logdoctor.watch.certainty import is_certainly_dead, quiet_intervals_to_end, will_be_requeued
from logdoctor.watch.feeds import FileFeed, PipeFeed, Replaced
from logdoctor.watch.rhythm import Rhythm
from logdoctor.watch.run import LiveRun
from logdoctor.watch.view import View

_COMMAND_SECONDS = 300
_HTML_SHARE_OF_TIME = 0.1


@dataclass(frozen=True)
class Options:
    interval: float
    exit_on_failure: bool
    on_failure: str | None
    html: Path | None
    redact: bool
    config: Path | None


def watch_run(log: str, options: Options) -> str | None:
    """The verdict at the end, or None if it was interrupted before anything was read."""
    if log != STDIN:
        if is_url(log) or (Path(log).exists() and not Path(log).is_file()):
            raise InputError(f"{log}: watch follows one local file, or - for a pipe")
        return _Watcher(log, FileFeed(log), View(sys.stdout, options.redact, may_redraw=True), options).run()
    _outlive_the_trainer()
    feed, view = PipeFeed(), View(sys.stderr, options.redact, may_redraw=False)
    try:
        return _Watcher("stdin", feed, view, options).run()
    except Exception as error:
        if not feed.closed:
            view.say(f"no longer watching, but the text still passes through: {error}", "yellow")
            feed.wait(None)
        raise


def _outlive_the_trainer() -> None:
    """A signal to the whole job reaches the trainer too, which may still have a checkpoint to save."""

    def let_the_first_pass(number: int, _: object) -> None:
        signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)

    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), (lambda *_: None) if "USR" in name else let_the_first_pass)


class _Watcher:
    def __init__(self, name: str, feed: FileFeed | PipeFeed, view: View, options: Options) -> None:
        self._name, self._feed, self._view, self._options = name, feed, view, options
        self._rhythm = Rhythm(options.interval, time.monotonic())
        self._announced: set[tuple[int, str]] = set()
        self._pending: set[tuple[int, str]] = set()
        self._has_fired = self._html_is_stale = False
        self._next_html = 0.0
        self._analysis: Analysis | None = None

    def run(self) -> str | None:
        try:
            if self._options.html:
                refuse_overwriting(self._options.html, [STDIN if isinstance(self._feed, PipeFeed) else self._name])
            self._config = load_config(self._options.config)
            self._run = LiveRun(self._name, self._config)
            try:
                return self._follow()
            finally:
                self._run.close()
        finally:
            self._view.stop()

    def _follow(self) -> str | None:
        interrupted, first = False, True
        try:
            while not self._update():
                if first and not self._feed.exists:
                    self._view.say(f"waiting for {self._name} to appear")
                first = False
                self._feed.wait(self._options.interval)
        except KeyboardInterrupt:
            interrupted = True
        if self._analysis is None:
            if interrupted:
                return None
            raise InputError(f"{self._name}: no text came")
        self._run.finish()
        analysis = self._run.analysis()
        if analysis.data["verdict"] == "failed" and not interrupted and not will_be_requeued(analysis):
            self._fire(analysis)
        self._view.stop()
        show([[], *render_text(analysis, self._options.redact, width_of(self._view.stream))], self._view.stream)
        self._write_html(analysis)
        return analysis.data["verdict"]

    def _update(self) -> bool:
        """Returns whether to stop."""
        was_closed, is_fresh = self._feed.closed, self._catch_up()
        now = time.monotonic()
        if is_fresh:
            self._rhythm.heard(now - self._feed.age if self._analysis is None else now)
            self._analysis, self._html_is_stale = self._run.analysis(), True
        analysis = self._analysis
        if analysis is None or was_closed:
            return was_closed
        is_dead = is_certainly_dead(analysis)
        self._announce(analysis, at_once=is_dead)
        self._view.status(analysis, self._rhythm.silence(now))
        if is_dead:
            self._fire(analysis)
            if self._options.exit_on_failure:
                return True
        if self._html_is_stale and now >= self._next_html:
            self._write_html(analysis)
        if isinstance(self._feed, FileFeed) and (intervals := quiet_intervals_to_end(analysis)):
            return self._rhythm.has_settled(now, intervals)
        if self._rhythm.went_silent(now):
            self._view.say(
                f"warning: no output for {wording.duration(self._rhythm.silence(now))}. The run may hang, or be gone.",
                "yellow",
            )
        return False

    def _catch_up(self) -> bool:
        is_fresh, deadline = False, time.monotonic() + max(self._options.interval, 5)
        while True:
            try:
                data = self._feed.read()
            except Replaced:
                self._view.say(f"{self._name} was truncated or replaced, so it is read afresh")
                self._run.close()
                self._run, self._analysis, is_fresh = LiveRun(self._name, self._config), None, False
                self._announced.clear()
                self._view.clear()
                continue
            self._run.feed(data)
            is_fresh |= bool(data)
            # A failure early in a long file may have been resumed from, so nothing is judged before the end is reached.
            if not data or (time.monotonic() > deadline and len(data) < 1 << 20 and not self._feed.closed):
                return is_fresh

    def _announce(self, analysis: Analysis, at_once: bool) -> None:
        """A finding must hold for two updates: the newest line alone may be a step that a scaler then skips."""
        current = {(finding.attempt, finding.rule): finding for finding in analysis.judgement.problems}
        for key, finding in current.items():
            if key not in self._announced and (at_once or key in self._pending):
                self._announced.add(key)
                self._view.say(
                    f"{finding.severity}: {finding.rule}: {finding.summary}",
                    "red" if finding.severity == "error" else "yellow",
                )
        self._pending = set(current)

    def _fire(self, analysis: Analysis) -> None:
        if self._has_fired:
            return
        self._has_fired = True
        if not self._options.on_failure:
            return
        self._view.say("the failure is certain: running the --on-failure command", "red")
        report = json.dumps(Report(analysis, self._options.redact).to_dict()).encode() + b"\n"
        try:
            with self._view.paused():
                code = subprocess.run(
                    self._options.on_failure, shell=True, input=report, stdout=2, timeout=_COMMAND_SECONDS
                ).returncode
        except (OSError, subprocess.TimeoutExpired) as error:
            self._view.say(f"the --on-failure command failed: {type(error).__name__}", "red")
        else:
            if code:
                self._view.say(f"the --on-failure command exited with {code}", "red")

    def _write_html(self, analysis: Analysis) -> None:
        if not self._options.html:
            return
        from logdoctor.render.html.report import render_html

        began = time.monotonic()
        try:
            write_atomically(self._options.html, render_html(analysis, self._options.redact).encode(errors="replace"))
        except InputError as error:
            self._view.say(str(error), "yellow")
        self._html_is_stale = False
        self._next_html = began + (time.monotonic() - began) / _HTML_SHARE_OF_TIME
