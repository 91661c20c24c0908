#!/usr/bin/env python3
"""Makes docs/images/report.png: the top of a sample's HTML report. Needs the `test` extra, and chromium on PATH."""

import os
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from logdoctor.config import Config
from logdoctor.pipeline import read_run
from logdoctor.render.html.post_mortem import render_html
from logdoctor.report.audience import Audience
from logdoctor.report.finished import FinishedReport

SAMPLE = "sample_logs/loss-scale-collapse.log"
PICTURE = "docs/images/report.png"
WIDTH = 960


def main() -> None:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or sys.exit("there is no chromium on PATH")
    # The report shows the log's name as it was given.
    os.chdir(Path(__file__).resolve().parent.parent)
    html = render_html(FinishedReport(read_run([SAMPLE], Config()), Audience.OTHERS))
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.5)
        page.set_content(html)
        page.wait_for_selector("#whole .is-live")
        height = page.locator("#whole .key").evaluate("key => key.getBoundingClientRect().bottom + 8")
        page.screenshot(path=PICTURE, full_page=True, clip={"x": 0, "y": 0, "width": WIDTH, "height": height})
    print(PICTURE)


if __name__ == "__main__":
    main()
