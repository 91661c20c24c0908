import html

import pytest

import logdoctor
from support import SAMPLES, cli, report_of


@pytest.mark.slow
def test_a_report_gives_what_the_command_does(tmp_path):
    log = SAMPLES / "nan-guard.log"
    report = logdoctor.diagnose(log)
    printed = cli("diagnose", log, "--format", "markdown", "--html", tmp_path / "page.html").stdout.decode()
    assert (report.verdict, report.headline) == ("failed", report.to_dict()["headline"])
    assert report.to_markdown() == printed
    assert report.to_html() == (tmp_path / "page.html").read_text("utf-8")
    assert html.escape(report.to_html()) in report._repr_html_()
    assert report.plot()._repr_png_().startswith(b"\x89PNG")


def test_a_log_without_readings_has_no_plot():
    assert report_of("hello\n").plot() is None
