"""The Items and Send views and /docs in Chromium, in both backends."""

import random
import re

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from ctm_stream.control import banks
from ctm_stream.formats.bank_file import save_bank
from tests.dashboard.support import MARKUP, card, check_access, go, visit
from tests.support.data import BANK
from tests.support.fixtures import BACKENDS, _servers
from tests.support.stack import KEY, Stack, eventually

DRIFTED = replace(BANK.items[41], beta=BANK.items[41].beta / 2, flags=("drifted",))
HOPELESS = replace(BANK.items[7], flags=("all_wrong",))
ESSAY = BANK.item_from((2.0, 0.5, 0.0, 1.0), id="Essay", steps=(0.3, 0.5, 0.7))
QUESTIONS, PUPILS, MISKEYED = 12, 150, "Café 5"
COMMAND_LINE = re.compile(r"--[a-z]|HEADING|ctm-stream|\bN\b")


def quiz():
    """A is right throughout, but question 5 was marked as if B were."""
    chance, rows = random.Random(0), []
    for pupil in range(PUPILS):
        own = {"learner": f"pupil-{pupil}", "cohort": "Quiz", "skill": "coffee"}
        for item in (f"Café {number + 1}" for number in range(QUESTIONS)):
            choice = "A" if chance.random() < (pupil + 10) / (PUPILS + 20) else chance.choice("BCD")
            key = "B" if item == MISKEYED else "A"
            rows.append(own | {"item": item, "choice": choice, "correct": choice == key})
        rows.append(own | {"item": ESSAY.id, "score": pupil % 3, "max_score": 3})
    return [*rows, {"learner": "odd", "item": MARKUP, "skill": MARKUP, "score": 1}]


@pytest.fixture(scope="module", params=BACKENDS)
def running(request, tmp_path_factory):
    """With an earlier bank, flagged items and a quiz."""
    with Stack(tmp_path_factory.mktemp("tools"), *_servers(request)) as stack:
        stack.inside(lambda runtime: banks.start(runtime.control, BANK))
        changed = {item.id: item for item in (*BANK.items, DRIFTED, HOPELESS, ESSAY)}
        save_bank(replace(BANK, items=tuple(changed.values())), stack.folder / "bank.json")
        stack.serve("--bank", "bank.json", "--frozen")
        assert stack.post(quiz()).status_code == 200
        yield stack


@pytest.fixture
def page(browser, running):
    with visit(browser, running.url) as opened:
        yield opened


def button(within, name):
    return within.get_by_role("button", name=name)


def listed(running, item):
    return running.http.get("/v1/items", params={"item": item}).json()["items"][0]


def test_flagged_items_come_first_and_are_found_by_their_flags_words(page):
    go(page, "items")
    titles = page.locator(".item h2")
    expect(page.locator(".item.flagged h2")).to_contain_text([HOPELESS.id, DRIFTED.id])
    for text in "difficulty has changed", "since bank 1", f"was {200 * DRIFTED.beta:.0f}":
        expect(card(page, DRIFTED.id)).to_contain_text(text)
    expect(card(page, HOPELESS.id).locator(".scatterlayer .trace").first).to_be_attached()
    page.get_by_text("What the terms mean").click()
    expect(page.locator(".glossary")).to_contain_text("Steepness")
    check_access(page)
    button(page, "Next").click()
    expect(page.locator(".pager")).to_contain_text("Page 2 of")
    for search, found in ("All wrong", HOPELESS.id), (MARKUP, MARKUP):
        page.get_by_label("Search").fill(search)
        expect(titles).to_have_text([found])


def test_items_sort_as_they_are_counted_and_the_first_has_its_dots_spread_out(page):
    go(page, "items?search=cafe&order=name")
    expect(page.locator(".item h2")).to_have_text([f"Café {n + 1}" for n in range(QUESTIONS)])
    said = card(page, "Café 1").get_by_role("img").get_attribute("aria-label")
    dots = [(int(at), int(right)) for right, at in re.findall(r"(\d+)% at (\d+)", said)]
    assert len(dots) == 6
    assert dots[-1][0] - dots[0][0] > 40
    assert dots[-1][1] - dots[0][1] > 40


def test_a_graded_item_shows_its_levels(page):
    go(page, "items?search=essay")
    rows = card(page, ESSAY.id).locator(".shares tbody tr")
    expect(rows).to_have_text([f"{n} of 333%50" for n in range(3)] + ["3 of 30%0"])


def test_a_wrong_key_is_noticed_and_corrected(page, running):
    chosen = [row["choice"] for row in quiz() if row["item"] == MISKEYED]
    best = next(r["learner"] for r in quiz()[::-1] if r["item"] == MISKEYED and r["choice"] == "A")
    before = running.mastery(best)["coffee"]["mastery"]
    go(page, "items?search=doubtful+key")
    expect(page.locator(".item h2")).to_have_text([MISKEYED])
    item = card(page, MISKEYED)
    expect(item).to_contain_text("Stronger learners choose “A”")
    expect(item.get_by_role("rowheader")).to_have_text(["A likely key", "B ✓ key", "C", "D"])
    button(item, "Correct the key").click()
    expect(item.get_by_role("checkbox", name="A", exact=True)).to_be_checked()
    effect = f"{chosen.count('A')} answers will go from wrong to right, and {chosen.count('B')} "
    expect(item.get_by_role("status")).to_contain_text(effect)
    assert running.mastery(best)["coffee"]["mastery"] == before
    check_access(page)
    button(item, "Mark again").click()
    expect(page.locator(".outcome")).to_contain_text(f"The key of {MISKEYED} is now A.")
    expect(page.get_by_text("No item matches.")).to_be_visible()
    assert running.mastery(best)["coffee"]["mastery"] > before
    button(page, "Show this item").click()
    expect(item.get_by_role("rowheader")).to_have_text(["A ✓ key", "B", "C", "D"])


def test_an_item_is_retired_and_brought_back(page, running):
    go(page, f"items?search={HOPELESS.id}")
    item = card(page, HOPELESS.id)
    button(item, "Retire").click()
    button(item, "Retire it").click()
    expect(item.locator(".chip").first).to_have_text("retired")
    expect(item).not_to_contain_class("flagged")
    assert listed(running, HOPELESS.id)["retired"]
    button(item, "Bring it back").click()
    expect(item).to_contain_class("flagged")
    assert not listed(running, HOPELESS.id)["retired"]


def drop(page, **files):
    """Drops them together, and returns their cards. `a_csv` is the file a.csv."""
    go(page, "send")
    named = {name.replace("_", "."): text for name, text in files.items()}
    make = """files => {
        const dropped = new DataTransfer();
        for (const name in files) dropped.items.add(new File([files[name]], name));
        return dropped;
    }"""
    page.locator(".drop").dispatch_event(
        "drop", {"dataTransfer": page.evaluate_handle(make, named)}
    )
    return [card(page, name) for name in named]


def send(upload, answers):
    button(upload, f"Send {answers} answer").click()
    expect(upload.locator(".chip")).to_have_text("Sent")


def scores_of(running, learner):
    found = running.http.get("/v1/learner/export", params={"learner": learner}).json()
    return [answer["score"] for answer in found["answers"]]


def test_a_file_is_shown_then_sent_then_undone(page, running):
    (upload,) = drop(page, marks_csv="Student;Question;Score\nZoë;m1;4\nZoë;m2;0\n007;m1;2,5\n")
    expect(upload.get_by_role("alert")).to_contain_text("Line 2")
    expect(upload).not_to_contain_text(COMMAND_LINE, use_inner_text=True)
    check_access(page)
    upload.get_by_label("If every mark is out of").fill("5")
    button(upload, "Apply").click()
    upload.get_by_label("Class, if").fill("7b")
    expect(upload.locator("tbody tr")).to_have_text(["Zoëm180%7b", "Zoëm20%7b", "007m150%7b"])
    expect(upload).to_contain_text("3 answers from 2 learners")
    assert running.mastery("Zoë") == {}
    send(upload, 3)
    expect(upload.get_by_role("status")).to_contain_text("3 answers counted.")
    assert scores_of(running, "Zoë") == [pytest.approx(0.8), 0]
    upload.get_by_role("link", name="See 7b").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("7b")

    page.go_back()
    earlier = card(page, "Files sent").get_by_role("listitem").filter(has_text="marks.csv")
    button(earlier, "Undo").click()
    check_access(page)
    button(earlier, "Yes, undo it").click()
    expect(earlier).to_contain_text("Undone.")
    assert running.mastery("Zoë") == {}
    button(upload, "Change the options").click()
    upload.get_by_label("Full marks", exact=True).fill("4")
    expect(upload.locator("tbody tr").first).to_contain_text("100%")
    send(upload, 3)
    assert scores_of(running, "Zoë") == [1, 0]


def test_a_class_list_gives_names_and_learners_who_have_not_answered(page, running):
    running.post([{"learner": "r-1", "item": "r", "score": 1, "cohort": "Listed"}])
    (upload,) = drop(page, list_csv="learner,name\nr-1,Zoë Müller\nr-2,José Álvarez\n")
    button(upload, "Read it as a class list").click()
    expect(upload.get_by_role("alert")).to_contain_text("There is no column headed 'cohort'")
    upload.get_by_label("Class, if").fill("Listed")
    expect(upload).to_contain_text("A list of 2 learners. New to the class: 1.")
    check_access(page)
    button(upload, "Send the list").click()
    upload.get_by_role("link", name="See Listed").click()
    expect(page.locator(".heat tbody th")).to_have_text(["José Álvarez", "Zoë Müller"])


def test_two_files_are_both_taken_and_each_starts_afresh(page, running):
    head = "learner,item,score\n"
    first, second = drop(page, a_csv=f"{head}ann,a1,5\n", b_csv=f"{head}bob,b1,1\n")
    first.get_by_label("Full marks", exact=True).fill("5")
    send(first, 1)
    send(second, 1)
    third, again = drop(page, c_csv=f"{head}cat,c1,1\n", d_csv=f"{head}bob,b1,1\n")
    expect(third.get_by_label("Full marks", exact=True)).to_have_value("")
    send(third, 1)
    expect(again).to_contain_text("1 answer came before, and will not count again")
    assert [scores_of(running, each) for each in ("ann", "bob", "cat")] == [[1]] * 3


def test_columns_are_chosen_and_a_key_is_given_on_the_page(page, running):
    odd, letters, pdf = drop(
        page,
        odd_csv="Wer,Was,Wie\neva,w1,1\neva,w2,0\n",
        letters_csv="learner,k1,k2\nkim,A,B\nlee,C,B\n",
        scan_pdf="%PDF-1.7\n",
    )
    expect(pdf.get_by_role("alert")).to_contain_text("This is a PDF.")
    odd.get_by_text("Choose what each column is").click()
    for heading, use in ("Wer", "Learner"), ("Was", "Item"), ("Wie", "Score"):
        odd.get_by_role("combobox", name=heading).select_option(use)
    send(odd, 2)
    assert scores_of(running, "eva") == [1, 0]

    expect(letters.get_by_role("alert")).to_be_visible()
    expect(page.get_by_role("main")).not_to_contain_text(COMMAND_LINE, use_inner_text=True)
    key = {"name": "key.csv", "mimeType": "text/csv", "buffer": b"item,key\nk1,A\nk2,B\n"}
    letters.get_by_label("choose the key's file").set_input_files(key)
    send(letters, 4)
    assert scores_of(running, "lee") == [0, 1]


def test_a_files_options_in_words_are_named_and_its_key_can_be_corrected(page, running):
    cities = ["Paris", "Paris", "Lyon, on the Rhône and the Saône, " * 3 + "by far", MARKUP]
    rows = [f'p{n},Capital,"{city}",{int(city == MARKUP)}' for n, city in enumerate(cities)]
    (upload,) = drop(page, cities_csv="\n".join(["learner,item,choice,score", *rows]))
    send(upload, 4)
    upload.get_by_role("link", name="See the items").click()
    expect(page.locator(".item h2")).to_have_text(["Capital"])
    item = card(page, "Capital")
    expect(item.get_by_role("rowheader")).to_have_text([f"{MARKUP} ✓ key", cities[2], "Paris"])
    button(item, "Correct the key").click()
    item.get_by_role("checkbox", name=MARKUP).uncheck()
    item.get_by_role("checkbox", name="Paris").check()
    check_access(page)
    button(item, "Mark again").click()
    expect(item.get_by_role("rowheader").last).to_have_text("Paris ✓ key")
    assert [scores_of(running, f"p{n}") for n in range(4)] == [[1], [1], [0], [0]]
    page.get_by_role("link", name="Show all").click()
    expect(page.locator(".item")).to_have_count(12)


def test_an_options_text_is_found_anywhere_in_a_long_ledger(running):
    """Repeats leave no entry, so places in the ledger are not those in the log."""
    rows = [{"learner": "busy", "id": n // 2, "item": "filler", "score": 1} for n in range(8000)]
    places = 0, 1998, 2000, 4444, 7998
    for at in places:
        rows[at] = rows[at + 1] = rows[at] | {"item": f"deep {at}", "choice": f"Option {at}"}
    headers = tenant_key(running, "ash")[1]
    running.http.post("/v1/responses?wait=true", json=rows, headers=headers)

    def names():
        reply = running.http.get("/dashboard/api/items?search=deep", headers=headers)
        return [option["name"] for each in reply.json()["cards"] for option in each["options"]]

    eventually(lambda: names() == [f"Option {at}" for at in places])


def test_a_key_that_may_only_read_is_offered_no_change(browser, running):
    made = running.http.post("/v1/keys", json={"name": "reader", "scopes": ["read"]}).json()
    with visit(browser, running.url, made["key"]) as page:
        go(page, "items")
        expect(card(page, DRIFTED.id)).to_contain_text("admin key")
        expect(page.locator(".item button")).to_have_count(0)
        go(page, "send")
        expect(page.get_by_role("main")).to_contain_text("may only read")
        expect(page.locator(".drop")).to_have_count(0)


def tenant_key(running, tenant):
    new = {"name": tenant, "scopes": ["admin"], "tenant": tenant}
    key = running.http.post("/v1/keys", json=new).json()["key"]
    return key, {"Authorization": f"Bearer {key}"}


def test_a_tenant_may_retire_its_own_items_and_only_regrade_a_shared_one(browser, running):
    key, headers = tenant_key(running, "oak")
    answers = [
        {"learner": "ash", "item": item, "choice": "A", "score": 0}
        for item in (HOPELESS.id, MISKEYED)
    ]
    running.http.post("/v1/responses?wait=true", json=answers, headers=headers)
    with visit(browser, running.url, key) as page:
        go(page, f"items?search={HOPELESS.id}")
        shared = card(page, HOPELESS.id)
        expect(shared).to_contain_text("only whoever runs the service can retire it")
        expect(shared.get_by_role("button")).to_have_text(["Correct the key"])
        button(shared, "Correct the key").click()
        shared.get_by_role("checkbox", name="A", exact=True).check()
        button(shared, "Mark again").click()
        expect(shared).to_contain_text("100% right in 1 answer")

        page.get_by_label("Search").fill("Café")
        expect(page.locator(".item h2")).to_have_text([MISKEYED])
        own = card(page, MISKEYED)
        expect(own).to_contain_text("0% right in 1 answer")
        button(own, "Retire").click()
        button(own, "Retire it").click()
        expect(own.locator(".chip").first).to_have_text("retired")
        assert not listed(running, MISKEYED)["retired"]
        button(own, "Bring it back").click()
        expect(button(own, "Retire")).to_be_visible()


def test_bringing_back_an_item_of_the_operators_own_does_not_share_it(running):
    item = {"item": "Café 2"}
    running.http.delete("/v1/catalogue", params=item)
    assert listed(running, "Café 2")["retired"]
    running.http.post("/dashboard/api/bring-back", params=item)
    assert not listed(running, "Café 2")["retired"]
    seen = running.http.get("/v1/items", params=item, headers=tenant_key(running, "elm")[1])
    assert seen.json()["items"] == []


def test_a_tenants_system_page_has_its_own_refusals_and_no_figure_of_others(browser, running):
    (key, own), (_, others) = tenant_key(running, "fir"), tenant_key(running, "yew")
    for headers in others, {}:
        running.http.post("/v1/responses", content=b"[{", headers=headers)
        running.http.post("/xapi/statements", json={"not": "a statement"}, headers=headers)
    with visit(browser, running.url, key) as page:
        go(page, "system")
        expect(page.locator(".state strong")).to_have_text(["Running"])
        expect(card(page, "Dead letters")).to_contain_text("None.")
        shown = running.http.get("/dashboard/api/system", headers=own).json()
        assert shown == {"problem": None, "refusals": [], "installation": None}
        running.http.post("/v1/responses", json={"learner": "ash"}, headers=own)
        expect(card(page, "Turned away").locator("tbody tr")).to_have_text([re.compile("item")])
        expect(page.locator("main h2")).to_have_text(["Turned away", "Dead letters"])
        check_access(page)
    assert "required field `item`" not in running.http.get("/dashboard/api/system").text


def test_the_first_example_at_docs_is_scored(page, running):
    page.goto(f"{running.url}/docs")
    button(page, "Authorize").click()
    page.get_by_label("auth-bearer-value").fill(KEY)
    button(page, "Apply credentials").click()
    button(page, "Close").click()
    route = page.locator(".opblock").first
    route.get_by_text("/v1/responses").click()
    button(route, "Execute").click()
    expect(route.locator(".live-responses-table")).to_contain_text('"outcome": "scored"')
