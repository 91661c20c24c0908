"""The loop of `logdoctor watch`."""

import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from logdoctor.config import load_config
from logdoctor.errors import InputError
from logdoctor.ingest.locate import STDIN, is_url
from logdoctor.model import wording
from logdoctor.pipeline import Analysis
from logdoctor.render.files import refuse_overwriting, write_atomically
from logdoctor.render.machine_readable import report_json
from logdoctor.render.terminal.diagnosis import render_text
from logdoctor.render.terminal.styled import show, width_of
from logdoctor.report.audience import Audience
from logdoctor.report.finished import Draft, FinishedReport
from logdoctor.watch.certainty import is_certainly_dead, quiet_intervals_to_end, will_be_requeued
from logdoctor.watch.feeds import READ_BYTES, FileFeed, PipeFeed, Replaced
from logdoctor.watch.rhythm import Rhythm
from logdoctor.watch.run import LiveRun
from logdoctor.watch.view import View

_COMMAND_SECONDS = 300
_HTML_SHARE_OF_TIME = 0.1


class Options(NamedTuple):
    interval: float
    exit_on_failure: bool
    on_failure: str | None
    html: Path | None
    redact: bool
    config: Path | None


class _Update(NamedTuple):
    """What is known after reading all the text that has come."""

    analysis: Analysis
    """Only for judging how certain a failure is."""
    draft: Draft
    report: FinishedReport


def watch_run(log: str, options: Options) -> str | None:
    """Follows a run. Returns its verdict, or None if it was interrupted before anything was read."""
    if log != STDIN:
        if is_url(log) or (Path(log).exists() and not Path(log).is_file()):
            raise InputError(f"{log}: watch follows one local file, or - for a pipe")
        return _watch(log, FileFeed(log), View(sys.stdout, options.redact, may_redraw=True), options)
    _outlive_the_trainer()
    feed, view = PipeFeed(), View(sys.stderr, options.redact, may_redraw=False)
    try:
        return _watch(log, feed, view, options)
    except Exception as error:
        if not feed.ended.is_set():
            view.say(f"no longer watching, but the text still passes through: {error}", "yellow")
            feed.ended.wait()
        raise


def _watch(log: str, feed: FileFeed | PipeFeed, view: View, options: Options) -> str | None:
    """Follows the feed, cleans up, and returns the verdict."""
    if options.html:
        refuse_overwriting(options.html, [log])
    with closing(_Watcher("stdin" if log == STDIN else log, feed, view, options)) as watcher:
        return watcher.follow()


def _outlive_the_trainer() -> None:
    """Lets the first signal pass: it reaches the trainer too, which may still have a checkpoint to save."""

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
        self._latest: _Update | None = None
        self._config = load_config(options.config)
        self._run = LiveRun(name, self._config)

    def close(self) -> None:
        self._run.close()
        self._view.clear()

    def follow(self) -> str | None:
        """Updates until the run ends or Ctrl-C, prints the report, and returns the verdict."""
        interrupted = False
        try:
            if isinstance(self._feed, FileFeed) and not Path(self._name).exists():
                self._view.say(f"waiting for {self._name} to appear")
            while not self._update():
                self._feed.ended.wait(self._options.interval)
        except KeyboardInterrupt:
            interrupted = True
        if self._latest is None:
            if interrupted:
                return None
            raise InputError(f"{self._name}: no text came")
        self._run.finish()
        analysis, draft, report = self._diagnose()
        if report.data["verdict"] == "failed" and not interrupted and not will_be_requeued(analysis):
            self._fire(report)
        self._view.clear()
        show([[], *render_text(report, width_of(self._view.stream))], self._view.stream)
        self._write_html(draft)
        return report.data["verdict"]

    def _diagnose(self) -> _Update:
        """Returns the diagnosis of all the text so far."""
        analysis = self._run.analysis()
        draft = analysis.draft()
        return _Update(analysis, draft, FinishedReport(draft, Audience.OWNER, self._options.redact))

    def _update(self) -> bool:
        """Reads what is new and acts on it. Returns whether to stop."""
        was_closed, is_fresh = self._feed.ended.is_set(), self._catch_up()
        now = time.monotonic()
        if is_fresh:
            self._rhythm.heard(now - self._feed.age if self._latest is None else now)
            self._latest, self._html_is_stale = self._diagnose(), True
        if self._latest is None or was_closed:
            return was_closed
        analysis, draft, report = self._latest
        is_dead = is_certainly_dead(analysis)
        self._announce(report, at_once=is_dead)
        self._view.status(report, self._rhythm.silence(now))
        if is_dead:
            self._fire(report)
            if self._options.exit_on_failure:
                return True
        if self._html_is_stale and now >= self._next_html:
            self._write_html(draft)
        if isinstance(self._feed, FileFeed) and (intervals := quiet_intervals_to_end(analysis)):
            return self._rhythm.has_settled(now, intervals)
        if self._rhythm.went_silent(now):
            silence = wording.duration(self._rhythm.silence(now))
            self._view.say(f"warning: no output for {silence}. The run may hang, or be gone.", "yellow")
        return False

    def _catch_up(self) -> bool:
        """Reads up to the end of the text. Returns whether there was any."""
        is_fresh = False
        while True:
            try:
                data = self._feed.read()
            except Replaced:
                self._view.say(f"{self._name} was truncated or replaced, so it is read afresh")
                self._run.close()
                self._run, self._latest, is_fresh = LiveRun(self._name, self._config), None, False
                self._announced.clear()
                continue
            self._run.feed(data)
            is_fresh |= bool(data)
            # A failure early in a long file may have been resumed from, so nothing is judged before the end is reached.
            if len(data) < READ_BYTES:
                return is_fresh

    def _announce(self, report: FinishedReport, at_once: bool) -> None:
        """Tells each problem once it has held for two updates: the newest step may be one that a scaler skips."""
        current = {(f["attempt"], f["rule"]): f for f in report.data["findings"] if f["severity"] != "info"}
        for key, finding in current.items():
            if key not in self._announced and (at_once or key in self._pending):
                self._announced.add(key)
                style = "red" if finding["severity"] == "error" else "yellow"
                self._view.say(f"{finding['severity']}: {finding['rule']}: {finding['summary']}", style)
        self._pending = set(current)

    def _fire(self, report: FinishedReport) -> None:
        """Runs the --on-failure command, at most once."""
        if self._has_fired or not self._options.on_failure:
            return
        self._has_fired = True
        self._view.say("the failure is certain: running the --on-failure command", "red")
        command, stdin = self._options.on_failure, report_json(report, indent=None).encode()
        try:
            if code := subprocess.run(command, shell=True, input=stdin, stdout=2, timeout=_COMMAND_SECONDS).returncode:
                self._view.say(f"the --on-failure command exited with {code}", "red")
        except (OSError, subprocess.TimeoutExpired) as error:
            self._view.say(f"the --on-failure command failed: {type(error).__name__}", "red")

    def _write_html(self, draft: Draft) -> None:
        """Rewrites the HTML report, and sets when that may next be done."""
        if not self._options.html:
            return
        from logdoctor.render.html.post_mortem import render_html

        began = time.monotonic()
        page = render_html(FinishedReport(draft, Audience.OTHERS, self._options.redact))
        try:
            write_atomically(self._options.html, page)
        except InputError as error:
            self._view.say(str(error), "yellow")
        self._html_is_stale = False
        self._next_html = began + (time.monotonic() - began) / _HTML_SHARE_OF_TIME
