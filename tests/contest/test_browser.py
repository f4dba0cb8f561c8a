"""The site in Chromium, which `.ci/browser` installs."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from grader.contest import acts
from grader.contest.export import export
from tests.contest.hall import CODE

MARKUP = "<img src=x onerror=alert(1)><b id=injected>"
WAIT = {"timeout": 60_000}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("GRADER_TEST_BROWSER"), "Chromium is missing"
        pytest.skip("needs Chromium: run under .ci/browser")
    with sync_playwright() as playwright:
        offline = [
            "--disable-gpu",
            "--disable-quic",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
        yield playwright.chromium.launch(executable_path=chromium, args=offline)


@pytest.fixture
def page(browser, hall, tmp_path):
    """It fails the test on any script error, breach of the policy, or request that leaves the site."""
    faults, own = [], (hall.address, tmp_path.as_uri())
    with browser.new_context(base_url=hall.address, viewport={"width": 1200, "height": 800}) as context:
        context.set_default_timeout(WAIT["timeout"])
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog.message))
        yield page
    assert faults == []


def sign_in(page, user):
    page.goto("/login")
    page.get_by_label("Token").fill(user.token)
    page.get_by_label("Token").press("Enter")
    page.get_by_role("button", name="Sign out").wait_for()


def test_a_newcomer_signs_up_enters_and_watches_the_result_and_the_board(page, hall):
    page.goto("/login")
    page.get_by_label("Your name").fill("Zoë")
    page.get_by_label("Join code").fill(CODE)
    page.get_by_role("button", name="Sign up").click()
    assert hall.visitor(page.locator("#token").inner_text()).get("me").json()["user"] == "Zoë"
    page.get_by_role("link", name="Go on").click()
    page.get_by_role("link", name="relu").click()
    expect(page.get_by_role("cell", name="random bytes")).to_be_visible(**WAIT)
    with page.expect_download() as template:
        page.get_by_role("link", name="CUDA C++").click()
    assert (template.value.suggested_filename, 'extern "C"' in template.value.path().read_text()) == ("relu.cu", True)

    hall.user("bob").enter(20, "relu")
    page.get_by_label("A source file").set_input_files(
        {"name": "é.py", "mimeType": "text/plain", "buffer": b"# 12.5\n"}
    )
    page.get_by_role("button", name="Enter for ranking").click()
    expect(page.locator("#outcome")).to_contain_text("number 2 in the queue", **WAIT)
    hall.grade()
    expect(page.locator("#outcome")).to_contain_text("12.50 µs", **WAIT)
    with page.expect_download() as record:
        page.get_by_role("link", name="Download the signed record").click()
    assert record.value.path().read_bytes() == hall.sql("SELECT record FROM records WHERE grading = 2")[0][0]

    page.goto("/problems/relu")
    toggle, cases = page.locator("#toggle-2"), page.locator("tr.own + .more")
    expect(cases).to_be_hidden()
    toggle.press("Enter")
    expect(cases.get_by_role("cell", name="1024x1024", exact=True)).to_be_visible(**WAIT)
    hall.user("cy").enter(5, "relu")
    hall.grade()
    expect(page.locator("#board td.name")).to_have_text(["cy", "Zoë", "bob"], **WAIT)
    expect(cases).to_be_visible()
    expect(toggle).to_be_focused()
    expect(page.locator(".plot circle")).to_have_count(3)


def test_an_organiser_disqualifies_and_regrades_on_their_pages(page, hall):
    ada = hall.user("ada")
    ada.enter(3)
    hall.grade()
    sign_in(page, hall.user("boss", organiser=True))
    page.get_by_role("link", name="Entries", exact=True).click()
    page.get_by_role("link", name="#1").click()
    page.get_by_label("Reason").fill("Copied.")
    page.get_by_role("button", name="Disqualify").click()
    expect(page.locator("#outcome")).to_contain_text("Disqualified: Copied.", **WAIT)
    assert ada.board() == []
    page.get_by_role("button", name="Reinstate").click()
    page.get_by_role("link", name="Organise").click()
    page.locator("#regrade-axpy").click()
    expect(page.locator("#log")).to_contain_text("Regraded axpy", **WAIT)
    hall.grade(script=lambda job: "7")
    assert ada.board() == [(1, "ada", 7)]


def test_on_a_phone_every_page_fits_and_what_people_wrote_stays_text(page, hall, tmp_path):
    elsewhere = f"http://localhost:{hall.port}"  # The same server, under a name that the policy does not allow.
    statement = f"# T\n\n{MARKUP}\n\n![x]({elsewhere}/x.png) [y](javascript:alert(1))\n\n| a |\n|--:|\n| {'9' * 99} |\n"
    (hall.folder / "problems/axpy/statement.md").write_text(statement)
    hall.configure(f"about = '{MARKUP}'")
    eve, long = hall.user(MARKUP), hall.user("W" * 80)
    long.enter(9), eve.enter(f"3 {MARKUP}", name=f"{MARKUP}.py"), long.enter(8)
    hall.grade(message=f"{MARKUP}\u202e{'m' * 300}", log=f"{MARKUP}\x1b[2J{'l' * 300}", notes=(MARKUP,))
    acts.disqualify(hall.contest, MARKUP, MARKUP, entry="3")
    eve.enter(1)
    export(hall.contest, "the test", tmp_path / "out")
    sign_in(page, hall.user("boss", organiser=True))
    page.set_viewport_size({"width": 360, "height": 700})

    paths = ["/", "/problems/axpy", "/entries/2", "/entries/3", "/entries/2/source", f"/problems/{MARKUP}"]
    paths += ["/organiser", "/organiser/users", "/organiser/entries"]
    paths += [(tmp_path / "out" / name).as_uri() for name in ("index.html", "problem-axpy.html")]
    for path in [*paths, *(plain := ["/help", "/login", "/entries", "/entries/4/record", "/problems/relu"])]:
        page.goto(path)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert path in plain or MARKUP in page.locator("main").inner_text(), path
        assert "\u202e" not in page.content()
        assert page.locator("#injected, img, a[href^='javascript']").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        assert page.evaluate("getComputedStyle(document.body).display") == "flex", "the style sheet did not load"
    assert "default-src 'none'" in page.goto("/").headers["content-security-policy"]
