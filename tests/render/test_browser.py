"""The pages in a real Chromium."""

import shutil

import pytest

from logdoctor.render.html.index import render_index
from logdoctor.render.html.post_mortem import render_html
from logdoctor.report.audience import Audience
from logdoctor.report.sweep import Sweep, Unreadable
from reports import finished, sweep_run
from support import SAMPLES

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")]

PHONE = {"width": 360, "height": 740}
ATTACK = "</script></pre></svg><script>window.hit=1</script><img src=x onerror=window.hit=1>"


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page, and fails the test if that page logs an error or makes a request."""
    complaints, pages = [], []

    def open_page(html, **options):
        path = tmp_path / "page.html"
        path.write_text(html, "utf-8")
        page = browser.new_page(**options)
        pages.append(page)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert complaints == []


def html_of(path):
    return render_html(finished(path))


@pytest.fixture(scope="module")
def report():
    return html_of(SAMPLES / "loss-scale-collapse.log")


@pytest.fixture(scope="module")
def index():
    runs = []
    for name in ("loss-scale-collapse", "nan-on-one-rank", "healthy-gan"):
        runs.append(sweep_run(SAMPLES / f"{name}.log")._replace(page_name=f"{name}.html"))
    sweep = Sweep(runs, [Unreadable(ATTACK, ATTACK)], Audience.OTHERS)
    sweep.shared.append(ATTACK)
    return render_index(sweep)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("viewport", [{"width": 1200, "height": 900}, PHONE], ids=["wide", "phone"])
def test_the_crosshair_reads_the_step_under_the_pointer_in_every_chart(show, report, viewport):
    page = show(report, viewport=viewport)
    tick = page.locator("#close-up text:visible", has_text="920")
    tick.scroll_into_view_if_needed()
    x, y = middle(tick)
    page.mouse.move(x, y - 40)
    readout = " ".join(page.locator("#close-up .readout").inner_text().split())
    assert readout.startswith("step 920 loss NaN line ")
    assert "loss scaler 0" in readout
    assert middle(page.locator("#close-up .crosshair"))[0] == pytest.approx(x, abs=2)
    assert page.locator("#whole .crosshair").is_visible()


def test_the_crosshair_follows_the_keyboard(show, report):
    page = show(report)
    page.locator("#whole .plot").focus()
    page.keyboard.press("ArrowRight")
    assert page.locator("#whole .readout strong").inner_text() == "step 0"
    page.keyboard.press("End")
    assert page.locator("#whole .readout strong").inner_text() == "step 2008"
    page.keyboard.press("Escape")
    assert page.locator(".crosshair:visible").count() == 0


@pytest.mark.parametrize("scripts", [True, False])
def test_a_link_in_the_chain_leads_to_its_line(show, report, scripts):
    page = show(report, java_script_enabled=scripts)
    page.get_by_role("link", name="line 949").click()
    playwright.expect(page.locator(":target")).to_be_in_viewport()
    assert page.locator(":target").inner_text().split()[:3] == ["949", "916:", "nan"]
    assert page.locator("svg:visible").count() == 2


def test_a_phone_needs_no_sideways_scrolling_and_gets_legible_charts(show, report):
    page = show(report, viewport=PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.locator("#whole text:visible").last.bounding_box()["height"] >= 10


def test_charts_follow_the_dark_theme_and_print_light(show, report):
    page = show(report, color_scheme="dark")
    title = page.locator("#whole .wide text", has_text="Loss scale").first
    playwright.expect(title).to_have_css("fill", "rgb(230, 233, 238)")
    page.emulate_media(media="print")
    playwright.expect(title).to_have_css("fill", "rgb(27, 32, 39)")
    assert page.locator("svg:visible").count() == 2


@pytest.mark.parametrize("policy_off", [False, True], ids=["with its policy", "by escaping alone"])
def test_no_script_from_a_hostile_log_runs(show, tmp_path, policy_off):
    log = tmp_path / "<img src=x onerror=window.hit=1>.log"
    steps = "".join(f"step {step} loss {3 - step / 100}\n" for step in range(30))
    log.write_text(
        f'{steps}{ATTACK}\nTraceback (most recent call last):\n  File "{ATTACK}", line 1\nOSError: {ATTACK}\n'
    )
    metrics = tmp_path / "metrics.csv"
    metrics.write_text("step,</script><img src=x>/loss\n" + "".join(f"{n},{3 - n / 10}\n" for n in range(9)))
    for path, shown in ((log, ATTACK), (metrics, "</script><img src=x>/loss")):
        page = show(html_of(path), bypass_csp=policy_off)
        page.locator("#whole .plot").hover()
        assert page.locator("#whole .readout").is_visible()
        assert shown in page.locator("main").inner_text()
        assert page.locator("img").count() == 0
        assert page.evaluate("window.hit") is None


def test_the_index_sorts_filters_and_singles_out_a_curve(show, index):
    page = show(index, bypass_csp=True)
    names = page.locator("#runs a:visible")
    page.get_by_role("button", name="Onset").click()
    assert names.all_inner_texts() == ["nan-on-one-rank.log", "loss-scale-collapse.log", "healthy-gan.log"]
    page.keyboard.press("Enter")
    assert names.all_inner_texts() == ["loss-scale-collapse.log", "nan-on-one-rank.log", "healthy-gan.log"]
    names.last.hover()
    assert page.locator(".overlay .name").inner_text() == "healthy-gan.log"
    page.get_by_label("failed").uncheck()
    assert names.all_inner_texts() == ["healthy-gan.log"]
    assert page.locator(".overlay path[data-run]:visible").count() == 1
    assert page.evaluate("window.hit") is None


def test_the_index_fits_a_phone(show, index):
    assert show(index, viewport=PHONE).evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
