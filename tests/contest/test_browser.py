"""The site in Chromium, which `.ci/browser` installs."""

import dataclasses
import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from grader.contest.rules import acts, overview, versions
from grader.contest.web.export import export
from grader.core.result import CaseResult, Verdict
from grader.records.record import verify_record
from tests.contest.hall import CODE, until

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
    local = {"timezone_id": "Asia/Tokyo", "locale": "en-US"}
    with browser.new_context(base_url=hall.address, viewport={"width": 1200, "height": 800}, **local) as context:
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
    page.get_by_role("button", name="Sign up").dblclick()
    assert hall.visitor(page.locator("#token").inner_text()).get("me").json()["user"] == "Zoë"
    page.get_by_role("link", name="Go on").click()
    page.get_by_role("link", name="relu").click()
    expect(page.get_by_role("cell", name="random bytes")).to_be_visible(**WAIT)
    with page.expect_download() as template:
        page.get_by_role("link", name="C++", exact=True).click()
    assert (template.value.suggested_filename, 'extern "C"' in template.value.path().read_text()) == ("relu.cpp", True)

    hall.user("bob").enter(20, "relu")
    page.get_by_label("A source file").set_input_files(
        {"name": "é.py", "mimeType": "text/plain", "buffer": b"# 12.5\n"}
    )
    page.locator("#upload").get_by_role("button", name="Enter for ranking").dblclick()
    expect(page.locator("#outcome")).to_contain_text("number 2 in the queue", **WAIT)
    hall.grade()
    expect(page.locator("#outcome")).to_contain_text("12.50 µs", **WAIT)
    with page.expect_download() as record:
        page.get_by_role("link", name="Download the signed record").click()
    assert record.value.path().read_bytes() == hall.sql("SELECT record FROM records WHERE grading = 2")[0][0]

    page.goto("/problems/relu")
    toggle, cases = page.locator("tr.own summary"), page.locator("tr.own + .more")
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
    for path in [
        *paths,
        *(plain := ["/help", "/login", "/entries", "/account", "/entries/4/record", "/problems/relu"]),
    ]:
        page.goto(path)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert path in plain or MARKUP in page.locator("main").inner_text(), path
        assert "\u202e" not in page.content()
        assert page.locator("#injected, img, a[href^='javascript']").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        assert page.evaluate("getComputedStyle(document.body).display") == "flex", "the style sheet did not load"
    assert "default-src 'none'" in page.goto("/").headers["content-security-policy"]


def test_a_contestant_edits_in_the_page_and_sees_how_each_entry_compares(page, hall):
    hall.configure("[quota]\nranked_per_day = 2")
    ada = hall.user("ada")
    hall.user("bob").enter(15, "relu")
    sign_in(page, ada)
    page.goto("/problems/relu")
    source, enter = page.get_by_label("Your source"), page.locator("#write-ranked")
    assert "def relu" in source.input_value()
    page.get_by_role("link", name="the C++ template").click()
    expect(page.get_by_label("Language")).to_have_value(".cpp", **WAIT)
    source.fill(text := "\n// 10 é\n\tint x; </textarea>\n")
    enter.click()
    page.wait_for_url("**/entries/2")
    hall.grade()
    expect(page.locator("#rank")).to_have_text("It ranks 1 of 2.", **WAIT)
    assert hall.graded[-1].submission.files == {"submission.cpp": text.encode()}

    page.get_by_role("link", name="Edit and enter again").click()
    expect(source).to_have_value(text, **WAIT)
    source.fill("// 20")
    enter.click()
    page.wait_for_url("**/entries/3")
    hall.grade()
    expect(page.locator("#rank")).to_contain_text("would rank 2 of 2. The board has entry 2, at rank 1", **WAIT)
    expect(page.locator("#times tbody tr").first).to_contain_text(re.compile(r"20.00 µs.*10.00 µs\s*\+100%", re.S))

    page.get_by_role("link", name="Edit and enter again").click()
    page.locator("#write-profile").click()
    page.wait_for_url("**/entries/4")
    hall.grade()
    expect(page.get_by_role("cell", name="my_kernel<é>")).to_be_visible(**WAIT)
    expect(page.locator("#record")).to_have_count(0)

    page.goto("/problems/relu")
    source.fill("# an hour's work")
    page.route("**/problems/relu", lambda route: route.abort())  # The buttons have not caught up yet.
    hall.configure("[quota]\ntest_per_day = 0")
    page.locator("#write-test").click()
    expect(page.get_by_role("alert")).to_contain_text("Not entered", **WAIT)
    expect(source).to_have_value("# an hour's work")


def test_signing_in_returns_to_the_page_that_asked_and_a_user_makes_a_new_token(page, hall):
    ada = hall.user("ada")
    page.goto(asked := f"/entries/{ada.enter(1)}/source?save=0")
    for token in ("kg_mistyped", ada.token):
        page.get_by_label("Token").fill(token)
        with page.expect_navigation():
            page.get_by_label("Token").press("Enter")
    assert page.url == hall.address + asked

    page.get_by_role("link", name="ada").click()
    page.get_by_label("End my earlier tokens").check()
    page.get_by_role("button", name="Make a new token").click()
    new = hall.visitor(page.locator("#token").inner_text())
    assert [each.get("me").status_code for each in (ada, new)] == [401, 200]
    page.get_by_role("button", name="Sign out").click()
    page.get_by_role("link", name="relu").click()
    page.get_by_role("banner").get_by_role("link", name="Sign in").click()
    page.get_by_label("Token").fill(new.token)
    page.get_by_label("Token").press("Enter")
    page.wait_for_url("**/problems/relu")


def test_nothing_is_offered_that_would_be_refused_and_every_time_is_local(page, hall):
    hall.configure("[quota]\nranked_per_day = 2")
    ada = hall.user("ada")
    ada.enter(9, "relu")
    sign_in(page, ada)
    page.goto("/problems/relu")
    enter = page.get_by_role("button", name="Enter for ranking")
    assert (enter.count(), page.locator("aside, #editor").get_by_text("CUDA").count()) == (2, 0)
    ada.enter(5, "relu")
    hall.grade()
    expect(enter).to_have_count(0, **WAIT)
    expect(page.locator("#upload")).to_contain_text(re.compile(r"next is free at .* GMT\+9"))
    expect(page.locator(".plot title").first).to_contain_text("GMT+9", **WAIT)
    assert "UTC" not in page.locator("main").text_content()

    hall.configure("closes = 2020-01-01T00:00:00Z")
    for path in ("/entries/1", "/problems/relu"):
        page.goto(path)
        assert page.locator("main form, #edit").count() == 0
    expect(page.locator("aside")).to_contain_text("closed at Jan 1, 2020, 09:00 AM GMT+9")
    hall.configure("opens = 2999-01-01T00:00:00Z")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("opens at Jan 1, 2999, 09:00 AM GMT+9")


def test_an_organiser_is_told_of_their_own_act_and_offered_none_that_loses_by_surprise(page, hall):
    hall.user("ada").enter(3)
    hall.grade()
    sign_in(page, hall.user("boss", organiser=True))
    page.get_by_role("button", name="Freeze the board").click()
    page.wait_for_url("**after*")
    acts.read_source(hall.contest, "another organiser", 1)
    page.reload()
    expect(page.get_by_role("status")).to_have_text("Froze the public board.")

    until(lambda: overview.live_workers(hall.contest))
    page.get_by_role("button", name="Hold the final").click()
    page.get_by_role("button", name="Regrade, discarding its final").click()
    expect(page.get_by_role("status")).to_contain_text("Its final is undone", **WAIT)
    expect(page.get_by_role("button", name="Download provisional standings")).to_be_visible(**WAIT)
    expect(page.locator("#state")).to_contain_text("1 for a regrade", **WAIT)
    assert page.get_by_role("button", name=re.compile("Cancel|Hold the final")).count() == 0

    (hall.folder / "contest.toml").write_text("version =")
    hall.contest.reload()
    expect(page.locator("#state")).to_contain_text("not valid TOML", **WAIT)
    hall.configure()
    expect(page.locator("#state")).not_to_contain_text("not valid TOML", **WAIT)

    page.get_by_role("link", name="Users").click()
    assert page.locator("form[action$=revoke] option").all_inner_texts() == ["", "ada"]
    page.locator("form[action$=rename] select").select_option("ada")
    page.get_by_label("New name").fill("Ada B")
    page.get_by_role("button", name="Rename").click()
    expect(page.get_by_role("status")).to_have_text("Renamed ada to Ada B.", **WAIT)


def test_formulas_are_laid_out_under_the_policy(page, hall):
    formula = r"y_i = \begin{cases} \frac{a}{b} & x > 0 \\ 0 & \text{otherwise} \end{cases}"
    (hall.folder / "problems/axpy/statement.md").write_text(f"$${formula}$$")
    hall.contest.reload()
    page.goto("/problems/axpy")
    above, below = (each.bounding_box() for each in page.locator("mfrac mi").all())
    assert above["y"] + above["height"] <= below["y"]
    expect(page.locator("mtd").first).to_have_css("text-align", "left")


def test_twelve_problems_fit_a_desk_and_an_update_leaves_a_phone_where_it_was(page, hall):
    names = [f"conv2d-relu-hardswish-{number}" for number in range(12)]
    hall.configure(problems=f"""[{", ".join(f'{{ path = "problems/axpy", name = "{each}" }}' for each in names)}]""")
    users = [hall.user(f"Konstantina Papadopoulou {number}") for number in range(12)]
    for number, name in enumerate(names):
        versions.open_anyway(hall.contest, "the test", name, "to save time")
        users[0].enter(10, name), users[number].enter(20 + number, names[0])
    case = CaseResult(name="batch=4096,channels=128,height=224,width=224" * 2, verdict=Verdict.ACCEPTED, weight=1)
    cases = (dataclasses.replace(case, time_us=12.0, low_us=11.0, high_us=13.0),)
    hall.grade(cases=cases)
    page.goto("/")
    assert page.locator("#overall-table").evaluate("box => box.scrollWidth <= box.clientWidth")
    assert page.locator("#overall .name bdi").first.evaluate("name => name.getClientRects().length") <= 2

    page.set_viewport_size({"width": 360, "height": 500})
    page.goto(f"/problems/{names[0]}")
    row = page.locator("tr[data-user='Konstantina Papadopoulou 5']")
    row.locator("summary").click()
    row.evaluate("row => row.scrollIntoView({block: 'center'})")
    time = page.locator("tr:has(details[open]) + .more").get_by_role("cell", name="12.00 µs", exact=True)
    expect(time).to_be_in_viewport(ratio=1)
    top = row.bounding_box()["y"]
    users[11].enter(1, names[0]), users[10].enter(2, names[0]), users[5].enter(24.5, names[0])
    hall.grade(cases=cases)
    expect(row).to_contain_text("24.50 µs", **WAIT)
    expect(time).to_be_in_viewport(ratio=1)
    assert row.bounding_box()["y"] == pytest.approx(top, abs=1)
    with page.expect_download() as record:
        page.get_by_role("link", name="Its record").click()
    assert verify_record(record.value.path(), f"{hall.contest.key}.pub").score_us == 24.5
