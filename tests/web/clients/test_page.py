import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from web_server import KEY, serve, until

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
HOSTILE = '<script>window.ran = 1</script> Hi <img src=x onerror="window.ran = 1"> there &amp; so'


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture(scope="module")
def keyless(model, tmp_path_factory):
    with serve(model, tmp_path_factory.mktemp("store")) as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens the page. Afterwards: no script failed, nothing was blocked, and only the server was asked."""
    faults, contexts = [], []

    def visit(server, **options):
        contexts.append(browser.new_context(**{"locale": "de-DE", **options}))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: server.url in sent.url or faults.append(sent.url))
        page.goto(server.url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


def choose_file(page, name, content):
    page.get_by_label("File", exact=True).check()
    page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": content.encode()})
    page.get_by_role("button", name="Translate").click()


def test_detection_several_targets_routes_and_warnings(visit, keyless):
    page = visit(keyless)
    page.get_by_label("Text to translate").fill("Le chien court dans le parc.")
    expect(page.locator("#detected")).to_contain_text("French")
    for language in "English", "French":
        page.get_by_role("button", name="Add a language").click()
        page.get_by_label("Target language").last.select_option(label=language)
    expect(page.locator(".route")).to_have_text(["via English", "direct", "kept"])
    starts = ["de en ", "en ", ""]
    expect(page.locator(".translation")).to_have_text(
        [f"{start}Le chien court dans le parc." for start in starts]
    )
    expect(page.locator(".warnings li")).to_contain_text(["already in fr"])
    page.get_by_label("Remove this language").first.click()
    page.reload()
    expect(page.locator(".target")).to_have_count(2)
    expect(page.get_by_label("Target language").last).to_have_value("fr")


def test_the_keyboard_alone_translates_picks_an_alternative_copies_and_swaps(visit, keyless):
    page = visit(keyless, permissions=["clipboard-read", "clipboard-write"])
    expect(page.locator("#text")).to_be_focused()
    page.keyboard.type("The dog runs.")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".alternatives button")).to_have_text([f"de The dog runs. v{n}" for n in (2, 3, 4)])
    for key in "Tab", "Tab", "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator(".translation")).to_have_text("de The dog runs. v2")
    for key in "Shift+Tab", "Enter":
        page.keyboard.press(key)
    until(lambda: page.evaluate("navigator.clipboard.readText()") == "de The dog runs. v2")
    for key in *["Shift+Tab"] * 4, "Enter":
        page.keyboard.press(key)
    expect(page.locator("#source")).to_have_value("de")
    expect(page.locator(".translation")).to_contain_text("en de The dog runs.")


def test_markup_stays_text(visit, keyless):
    page = visit(keyless)
    page.select_option("#source", "en")
    page.fill("#text", HOSTILE)
    for piece in "<script>", '<img src=x onerror="window.ran = 1">', "&amp;":
        expect(page.locator(".translation")).to_contain_text(piece)
        expect(page.locator(".alternatives button").first).to_contain_text(piece)
    name = "<img src=x onerror=window.ran=1>"
    choose_file(page, f"{name}.html", HOSTILE)
    expect(page.locator(".download")).to_contain_text(name)
    choose_file(page, f"{name}.json", "{")
    expect(page.locator(".target .problem")).to_contain_text(name)
    assert page.locator("main script, main img").count() == 0
    assert page.evaluate("window.ran") is None


def test_right_to_left_on_a_phone(visit, keyless):
    page = visit(keyless, viewport={"width": 320, "height": 640}, is_mobile=True, has_touch=True, locale="ar")
    page.select_option("#source", "en")
    page.fill("#text", f"The dog runs through the park {'x' * 80}.")
    expect(page.locator(".translation")).to_contain_text("ar The dog")

    def directions():
        return [
            page.locator(part).evaluate("e => getComputedStyle(e).direction")
            for part in ("#text", ".translation")
        ]

    assert directions() == ["ltr", "rtl"]
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    source, target = (page.locator(pane).bounding_box() for pane in ("#source-pane", "#target-pane"))
    assert target["y"] >= source["y"] + source["height"]
    page.get_by_label("Swap languages").tap()
    expect(page.locator(".translation")).to_contain_text("en ")
    assert directions() == ["rtl", "ltr"]


def test_an_old_answer_never_replaces_a_newer_state(visit, keyless):
    page = visit(keyless)
    keyless.pool.open.clear()
    try:
        with page.expect_request("**/v1/translate"):
            page.fill("#text", "The dog runs.")
        with page.expect_event("requestfailed"):
            page.fill("#text", "")
    finally:
        keyless.pool.open.set()
    expect(page.locator(".translation")).to_have_text("")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_refusal_is_shown(visit, keyless):
    page = visit(keyless)
    page.locator("#text").evaluate("e => { e.value = 'a\\n'.repeat(10).padEnd(200001) }")
    page.get_by_role("button", name="Translate").click()
    expect(page.get_by_role("alert")).to_contain_text("over the limit")


def test_a_server_with_keys_translates_text_and_files(visit, server):
    page = visit(server)
    for key, problem in ("wrong", "The server does not know that key."), (KEY, ""):
        page.get_by_label("This server needs an API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.locator("#problem")).to_have_text(problem)
    page.fill("#text", "The dog runs.")
    expect(page.locator(".translation")).to_have_text("de The dog runs.")
    page.get_by_role("button", name="Add a language").click()
    page.get_by_label("Target language").last.select_option("fr")
    choose_file(page, "notes.md", "# The dog runs\n")
    expect(page.locator(".download")).to_have_text(["Download notes.de.md", "Download notes.fr.md"])
    expect(page.locator(".route")).to_have_text(["direct", "direct"])
    with page.expect_download() as started:
        page.locator(".download").last.click()
    assert Path(started.value.path()).read_text() == "# fr The dog runs\n"
    assert KEY not in page.evaluate("JSON.stringify(localStorage) + document.cookie + location.href")
    page.get_by_role("button", name="Forget key").click()
    expect(page.locator("#key-form")).to_be_visible()
