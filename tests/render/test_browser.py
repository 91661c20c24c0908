"""The pages in a real Chromium."""

import shutil

import pytest

import logdoctor
from logdoctor.render.html.index import render_index
from logdoctor.render.html.post_mortem import render_html
from logdoctor.render.markdown import render_markdown
from logdoctor.report.audience import Audience
from logdoctor.report.sweep import Sweep, Unreadable
from reports import finished, sweep_run
from support import SAMPLES, cli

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
        page.on("request", lambda request: request.url.startswith(tmp_path.as_uri()) or complaints.append(request.url))
        page.goto(path.as_uri())
        if options.get("java_script_enabled", True):
            playwright.expect(page.locator(".chart:not(.is-live)")).to_have_count(0, timeout=60_000)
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


def long_loss(step):
    return round(2.1 + step * 7919 % 1000 / 9973, 6)


@pytest.fixture(scope="module")
def long_report(tmp_path_factory):
    """20,000 steps, each on the line after its number, and then a save."""
    log = tmp_path_factory.mktemp("long") / "train.log"
    steps = "".join(f"step {step} loss {long_loss(step)} grad_norm 1.{step % 9}\n" for step in range(20_000))
    log.write_text(f"{steps}Saving checkpoint to /home/jdoe/out/last.pt\n")
    return html_of(log)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def above_tick(page, label, chart="#whole"):
    """Returns a point in the first panel, above a tick of the step axis."""
    tick = page.locator(f"{chart} .axis").first.get_by_text(label, exact=True)
    tick.evaluate("tick => tick.scrollIntoView({block: 'center'})")
    x, y = middle(tick)
    return x, y - 40


def shown_steps(page, chart="#whole"):
    first, last = page.locator(f"{chart} .range").inner_text().removeprefix("steps ").split("–")
    return int(first), int(last)


def readout_of(page, chart="#whole"):
    return " ".join(page.locator(f"{chart} .readout").inner_text().split())


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def drag(page, start, stop):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*stop)
    page.mouse.up()


def test_dragging_zooms_every_panel_down_to_exact_values_and_reset_undoes_it(show, long_report):
    page = show(long_report)
    lines = page.locator("#whole .panel > svg .line")
    before = [line.get_attribute("d") for line in lines.all()]
    drag(page, above_tick(page, "12000"), above_tick(page, "14000"))
    assert shown_steps(page) == pytest.approx((12000, 14000), abs=30)
    assert all(line.get_attribute("d") not in before for line in lines.all())
    x, y = above_tick(page, "13000")
    drag(page, (x - 6, y), (x + 6, y))
    page.mouse.move(*above_tick(page, "13000"))
    assert readout_of(page) == f"step 13000 loss {long_loss(13000)} line 13001 grad_norm 1.4 line 13001"
    page.get_by_role("button", name="Reset").click()
    assert [line.get_attribute("d") for line in lines.all()] == before


def test_the_keyboard_zooms_and_reaches_every_reading(show, long_report):
    page = show(long_report)
    page.locator("#whole .plot").focus()
    press(page, "End", *"++++++++++")
    assert shown_steps(page) == (19980, 19999)
    assert "saved /home/USER/out/last.pt" in readout_of(page)
    press(page, "Home", "ArrowLeft", "ArrowLeft")
    assert readout_of(page).startswith(f"step 19978 loss {long_loss(19978)} line 19979")
    assert shown_steps(page)[0] < 19978, "the view follows the crosshair"
    press(page, "0", "Home")
    assert readout_of(page).startswith("step 0 ")


def test_a_finger_zooms_the_charts_and_the_close_up_together(show, report):
    page = show(report, viewport=PHONE, has_touch=True)
    (left, y), (right, _) = above_tick(page, "900", "#close-up"), above_tick(page, "920", "#close-up")
    screen = page.context.new_cdp_session(page)
    for kind, places in (("Start", [left]), ("Move", [left + 30]), ("Move", [right]), ("End", [])):
        points = [{"x": x, "y": y} for x in places]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    assert shown_steps(page, "#close-up") == shown_steps(page) == pytest.approx((900, 920), abs=1)


def test_an_axis_can_be_linear_or_log(show, report):
    page = show(report)
    labels = page.locator("#whole .panel").last.locator(".row-label")
    assert {"1e-300", "0"} <= set(labels.all_text_contents())
    page.locator("#whole").get_by_label("Log axis for Loss scale").click()
    assert {"100000", "50000", "0"} == set(labels.all_text_contents())


@pytest.mark.parametrize(
    "values",
    [["5e-324", "0", "1e308"], ["-1e308", "1e308", "3"], ["nan", "inf", "nan"], ["2", "2", "2"], ["-2", "0", "0"]],
)
def test_extreme_values_are_drawn_on_both_axes(show, tmp_path, values):
    (tmp_path / "a.log").write_text("".join(f"step {n} loss {value}\n" for n, value in enumerate(values * 3)))
    page = show(html_of(tmp_path / "a.log"))
    for button in page.locator(".heading button, [data-key='+']").all():
        button.click()
    assert page.locator("#whole .row-label").count()
    assert not page.locator(".plot [d*=NaN], .plot [d*=Infinity]").count()


def test_the_button_copies_the_redacted_markdown(show, report):
    page = show(report, permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy as Markdown").click()
    playwright.expect(page.locator("#copy")).to_have_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == render_markdown(finished(SAMPLES / "loss-scale-collapse.log"))
    assert "/home/USER/" in copied


def test_without_a_clipboard_the_markdown_is_shown_selected(show, report):
    page = show(report)
    page.evaluate("delete Navigator.prototype.clipboard")
    page.get_by_role("button", name="Copy as Markdown").click()
    assert page.evaluate("getSelection().toString()").startswith("**Failed.**")


def test_evidence_is_copied_with_its_line_numbers_and_gaps(show, report):
    page = show(report)
    page.locator("#finding-2 .log").select_text()
    lines = [" ".join(line.split()) for line in page.evaluate("getSelection().toString()").splitlines()]
    start = lines.index("949 │ 916: nan")
    assert lines[start + 1 : start + 3] == ["950 │ 917: -3.313851833", "⋮ 2,186 lines not shown"]
    assert lines[start + 3].startswith("3137 │ Gradient overflow.")
    assert lines[-1] == "3154 │ ZeroDivisionError: float division by zero"


def test_a_flag_and_a_tile_lead_to_their_line(show, report):
    page = show(report)
    for link, line in ((page.locator("#whole .pin").last, "3154"), (page.get_by_role("link", name="First NaN"), "949")):
        link.click()
        playwright.expect(page.locator(":target .number")).to_contain_text(line)


def test_links_work_in_a_notebooks_frame(show):
    frame = show(logdoctor.diagnose(SAMPLES / "nan-guard.log")._repr_html_()).frame_locator("iframe")
    frame.locator(".chart.is-live").first.wait_for()
    frame.get_by_role("link", name="Ending").click()
    playwright.expect(frame.locator(":target")).to_have_text("Ending")


def test_with_scripts_off_the_page_is_complete_and_has_no_dead_controls(show, report):
    page = show(report, java_script_enabled=False)
    assert page.locator(".drawn svg:visible").count() == 2
    assert page.locator("button:visible").count() == 0
    for summary in page.locator("summary").all():
        summary.click()
    assert "step 750\tcheckpoints/waveglow_750 ★ last good" in page.locator("#run").inner_text()
    assert page.locator("#markdown textarea").input_value().startswith("**Failed.**")


def test_a_comparison_zooms_and_reads_both_runs(show, tmp_path):
    for name, slope in (("good", 100), ("bad", 1000)):
        (tmp_path / f"{name}.log").write_text("".join(f"step {n} loss {3 - n / slope:.3f}\n" for n in range(101)))
    page = show(logdoctor.compare(tmp_path / "good.log", tmp_path / "bad.log").to_html())
    page.locator("#whole .plot").focus()
    press(page, "End", "+")
    assert shown_steps(page) == (50, 100)
    assert readout_of(page) == "step 100 loss, good 2 line 101 loss, bad 2.9 line 101"


@pytest.mark.parametrize("viewport", [{"width": 1200, "height": 900}, PHONE], ids=["wide", "phone"])
def test_the_crosshair_reads_the_step_under_the_pointer_in_every_chart(show, report, viewport):
    page = show(report, viewport=viewport)
    x, y = above_tick(page, "920", "#close-up")
    page.mouse.move(x, y)
    readout = readout_of(page, "#close-up")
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
    page.get_by_role("link", name="line 949", exact=True).click()
    playwright.expect(page.locator(":target")).to_be_in_viewport()
    assert page.locator(":target").inner_text().split()[:3] == ["949", "│", "916:"]


def test_a_phone_needs_no_sideways_scrolling_and_gets_legible_charts(show, report):
    page = show(report, viewport=PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.locator("#whole text:visible").last.bounding_box()["height"] >= 10


def test_the_table_of_attempts_fits_a_small_phone(show):
    page = show(html_of(SAMPLES / "crash-then-resumed.log"), viewport={"width": 320, "height": 600})
    assert page.locator(".attempts").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_charts_follow_the_dark_theme_and_print_light(show, report):
    page = show(report, color_scheme="dark")
    title = page.locator("#whole .wide text", has_text="Loss scale").first
    playwright.expect(title).to_have_css("fill", "rgb(230, 233, 238)")
    page.emulate_media(media="print")
    playwright.expect(title).to_have_css("fill", "rgb(27, 32, 39)")
    assert page.locator("svg:visible").count() == page.locator(".drawn svg:visible").count() == 2
    assert page.locator("button:visible").count() == 0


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
    assert page.locator(".overlay .name:visible").inner_text() == "healthy-gan.log"
    page.get_by_label("failed").uncheck()
    assert names.all_inner_texts() == ["healthy-gan.log"]
    assert page.locator(".overlay path[data-run]:visible").count() == 1
    assert page.evaluate("window.hit") is None


def test_each_curve_has_a_look_of_its_own_that_its_row_repeats(show, index):
    page = show(index)
    looks = "paths => paths.map(path => getComputedStyle(path).stroke)"
    curves = page.locator(".overlay path[data-run]:visible").evaluate_all(looks)
    assert len(set(curves)) == 3
    assert page.locator("#runs path").evaluate_all(looks) == curves[::-1]


def test_an_empty_result_says_so(show, index):
    page = show(index)
    page.get_by_role("searchbox").fill("no such run")
    assert page.get_by_text("No run matches").is_visible()


def test_the_index_keeps_its_state_after_back_and_after_a_reports_link(show, tmp_path):
    (tmp_path / "runs").mkdir()
    for name, rate in (("adam-a", 0.05), ("adam-b", 0.1), ("sgd", 0.2)):
        steps = "".join(f"step {n} loss {3 - n * rate:.2f}\nstep {n} val_loss {4 - n * rate:.2f}\n" for n in range(9))
        (tmp_path / "runs" / f"{name}.log").write_text(f"learning_rate: {rate}\n{steps}")
    cli("scan", tmp_path / "runs", "--jobs", "1", "--best", "val_loss", "--html", tmp_path / "out")
    page = show("")
    page.goto((tmp_path / "out" / "index.html").as_uri())
    page.get_by_role("searchbox").fill("adam")
    page.get_by_label("Curve").select_option("validation loss")
    page.get_by_role("button", name="learning rate").click()
    for go_back in (page.go_back, page.get_by_role("link", name="All runs").click):
        page.get_by_role("link", name="adam-a.log").click()
        page.wait_for_url("**/run-*.html")
        go_back()
        playwright.expect(page.locator("#runs a:visible")).to_have_text(["adam-a.log", "adam-b.log"])
        assert page.locator("[data-label=Rank]:visible").all_inner_texts() == ["3", "2"]
        assert page.get_by_role("searchbox").input_value() == "adam"
        assert page.locator("figcaption:visible").inner_text().startswith("Validation loss by step")


def test_the_index_fits_a_phone(show, index):
    assert show(index, viewport=PHONE).evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
