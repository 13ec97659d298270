"""The pages, in a browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import toy
from manyway.evaluate.pages import html, plots
from manyway.workflows.compare import compare
from manyway.workflows.evaluate import evaluate

HOSTILE = '</script><img src=x onerror="window.ran = 1"> <!-- $x^2$ &amp;'
OFFLINE = ["--disable-gpu", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Afterwards: no script failed, nothing else was loaded, and no text became markup."""
    page, faults = browser.new_page(viewport={"width": 400, "height": 800}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: faults.append(line.text))
    page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent.url))

    def visit(file):
        page.goto(file.as_uri())
        return page

    yield visit
    assert not faults and not page.locator("img").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def bad_at_french(job):
    return "Loijé." if job.target == "fr" else toy.right_answer(job)


def test_the_evaluation_page_maps_filters_sorts_and_opens_directions(tmp_path, visit):
    test = toy.write_corpus(tmp_path / "test", 12)
    (tmp_path / "test.fr").write_text(f"{HOSTILE}\n" * 12)
    translator = toy.scripted(lambda job: toy.sentence([1, 2, 3], job.target), directions=("en:*", "*:en"))
    report = evaluate(translator, test, out=tmp_path)
    page = visit(tmp_path / "report.html")
    cell = page.locator(".heat tbody tr").first.locator("td").last
    expect(cell).to_have_text(f"{report.directions['cs:fr'].scores['chrf']:.1f}")
    expect(page.locator(".heat .dot")).to_have_count(6)
    page.locator("#measures").get_by_text("Copy").click()
    expect(cell).to_have_text("0.0%")

    names = page.locator("#directions tbody button")
    page.locator("#directions").get_by_role("button", name="chrF", exact=True).click()
    scores = [report.directions[name].scores["chrf"] for name in names.all_inner_texts()]
    assert scores == sorted(scores)
    for word, count in ("de", 6), ("de:", 3), (":de", 3), ("en:de", 1), ("pivot", 6):
        page.fill("#filter", word)
        expect(names).to_have_count(count)

    cell.click()
    expect(page.locator("dialog")).to_contain_text(HOSTILE)
    expect(page.locator("section .sentences")).to_contain_text(HOSTILE)


def test_the_comparison_page_marks_what_is_significant(tmp_path, visit):
    compare(
        toy.scripted(), toy.scripted(bad_at_french), toy.write_corpus(tmp_path / "test", 12), out=tmp_path
    )
    page = visit(tmp_path / "comparison.html")
    expect(page.locator("h2").first).to_contain_text("B is better in 0 and A in 3")
    expect(page.locator(".heat .dot")).to_have_count(3)
    page.get_by_role("button", name="en:fr").click()
    expect(page.locator("dialog")).to_contain_text("A better")


def test_text_stays_text_in_every_part(tmp_path, visit):
    with plots.drawing() as figure:
        figure.subplots().set(title=HOSTILE, xscale="log", xlim=(1, 1000))
        plot = plots.inline(figure)
    parts = (
        html.section(HOSTILE, html.table([HOSTILE], [[HOSTILE]]), plot),
        html.heat_map([[0.5]], [HOSTILE], [HOSTILE]),
        html.cards([(HOSTILE, 1, HOSTILE)]),
    )
    (tmp_path / "page.html").write_text(html.page(HOSTILE, *parts, HOSTILE, subtitle=HOSTILE), "utf-8")
    page = visit(tmp_path / "page.html")
    assert page.title() == HOSTILE
    assert page.locator("main").text_content().count(HOSTILE) == 9
    expect(page.locator("svg").get_by_text("1,000")).to_have_count(1)
