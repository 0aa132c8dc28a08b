"""Files sent as imports: what counts, what repeats, and undoing them."""

import re
import zlib

import msgspec
import numpy as np
import pytest

from ctm_stream.formats.response_files import Upload, read_responses
from ctm_stream.imports.outline import Plan, encode_outline, outline
from ctm_stream.imports.sending import Rows
from ctm_stream.model.ids import derive_ids
from tests.integration.tools import answer, command, every_page, get

_QUIZ = "student,item-01,item-02,item-03"


def matrix(learner, *rows):
    """A quiz's marks, such as "a 101", for learners of the test's own."""
    lines = [f"{learner}-{name},{','.join(marks)}" for name, marks in map(str.split, rows)]
    return "\n".join([_QUIZ, *lines])


def send(service, body, **query):
    # Tests share a service, and all mean the same three items.
    if body.replace(";", ",").startswith(_QUIZ):
        query["same_items"] = True
    reply = service.http.post("/v1/imports", params=query, content=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def counts(result):
    return {name: count for name, count in result["counts"].items() if count}


def undo(service, result):
    reply = service.http.delete(f"/v1/imports/{result['id']}")
    assert (reply.status_code, reply.json()["state"]) == (200, "undone")


def scores(service, learner):
    return [a["score"] for a in get(service.http, "/v1/learner/export", learner=learner)["answers"]]


def members(service, cohort):
    return [row["learner"] for row in get(service.http, "/v1/learners", cohort=cohort)["learners"]]


def test_two_weeks_count_in_full_and_the_same_rows_again_do_not(service, learner):
    first = send(service, matrix(learner, "a 101", "b 001"), name="week 1.csv")
    second = send(service, matrix(learner, "a 101", "b 011"))
    assert counts(first) == counts(second) == {"counted": 6}
    assert second["resembles"] == {"id": first["id"], "name": "week 1.csv", "equal_rows": 5}

    reordered = send(service, matrix(learner, "b 001", "a 101").replace(",", ";"))
    assert (counts(reordered), reordered["holds"]) == ({"repeats": 6}, [first["id"]])
    grown = send(service, matrix(learner, "a 101", "b 011", "c 111"))
    assert (counts(grown), grown["holds"]) == ({"repeats": 6, "counted": 3}, [second["id"]])
    assert counts(send(service, matrix(learner, "a 101", "b 011", "c 111"))) == {"repeats": 9}
    assert scores(service, f"{learner}-b") == [0, 0, 1, 0, 1, 1]

    assert counts(send(service, matrix(learner, "a 101"))) == {"counted": 3}
    assert counts(send(service, matrix(learner, "a 101"), again=True)) == {"counted": 3}


def test_undoing_wrong_full_marks_gives_what_the_right_file_alone_would(service, learner):
    def lesson(name):
        rows = [f"{name},item-{n % 9 + 1:02},{n % 3},r{n},{1.7e9 + 700 * n}" for n in range(40)]
        return "\n".join(["learner,item,score,id,time", *rows])

    for name in learner, f"{learner}-right":
        service.post([answer(name, id="live", time=1.7e9 + 5000), answer(name, id="untimed")])
    wrong = send(service, lesson(learner), max_score=10)
    assert counts(send(service, lesson(learner), max_score=2)) == {"repeats": 14, "conflicts": 26}
    undo(service, wrong)
    assert scores(service, learner) == [1, 1]
    for name in learner, f"{learner}-right":
        assert counts(send(service, lesson(name), max_score=2)) == {"counted": 40}
    right = service.mastery(f"{learner}-right")
    assert service.mastery(learner) == {s: row | {"learner": learner} for s, row in right.items()}
    assert (
        service.post(answer(learner, id="untimed")).json()["results"][0]["outcome"] == "duplicate"
    )


def test_undoing_a_wrong_class_leaves_only_those_who_belong_there(service, learner, cohort):
    def enrol(name):
        service.http.post("/v1/roster", json=[{"learner": f"{learner}-{name}", "cohort": cohort}])

    enrol("a")
    body = matrix(learner, "a 101", "b 001", "c 111", "d 110", "e 000")
    wrong = send(service, body, cohort=cohort)
    enrol("b")
    service.post(answer(f"{learner}-c", cohort=cohort))
    send(service, matrix(learner, "d 011"), cohort=cohort)
    undo(service, wrong)
    undo(service, wrong)
    assert members(service, cohort) == [f"{learner}-{name}" for name in "abcd"]
    everyone = every_page(service.http, "/v1/learners", "learners", limit=1000)
    assert f"{learner}-e" not in [row["learner"] for row in everyone]
    assert counts(send(service, body, cohort=f"{cohort}-right")) == {"counted": 15}
    assert len(members(service, f"{cohort}-right")) == 5


def test_numbered_learners_of_two_files_are_strangers(service, learner):
    def numbered(*rows):
        return "\n".join([f"{learner}-x,{learner}-y", *rows])

    first, other = send(service, numbered("1,0", "0,1")), send(service, numbered("1,0", "1,1"))
    assert counts(first) == counts(other) == {"counted": 4}
    assert scores(service, first["learner_prefix"] + "2") == [0, 1]
    assert scores(service, other["learner_prefix"] + "2") == [1, 1]
    assert counts(send(service, numbered("1,0", "1,1"))) == {"repeats": 4}
    grown = send(service, numbered("1,0", "0,1", "0,0"))
    assert counts(grown) == {"repeats": 4, "counted": 2}
    assert scores(service, first["learner_prefix"] + "3") == [0, 0]


def test_a_named_quiz_has_items_of_its_own(service, learner):
    first, second = (f"student,q1,q2\n{learner},{marks}" for marks in ("1,0", "1,1"))
    send(service, first, same_items=True)  # Other tests have sent a q1 to this service.
    assert refusal(service, second) == ["quiz", "same_items"]
    named = send(service, second, quiz="Fractions")
    assert (counts(named), named["notes"]) == ({"counted": 2}, [])
    points = get(service.http, "/v1/trajectory", learner=learner)["points"]
    assert len({point["item"] for point in points}) == 4


def test_numbered_questions_of_a_log_need_a_name_and_item_ids_do_not(service, learner):
    def log(heading, day):
        return f"learner,{heading},score,id,date\n{learner},L1,1,{day},2026-03-0{day}"

    send(service, log("question", 1))
    assert counts(send(service, log("question", 1))) == {"repeats": 1}
    assert refusal(service, log("question", 2)) == ["quiz", "same_items"]
    assert "quiz's name" in send(service, log("question_id", 2))["notes"][-1]
    assert counts(send(service, log("item", 3))) == {"counted": 1}


@pytest.mark.parametrize("when", ["2026-03-02 09:00", ""])
def test_the_same_answers_out_of_other_full_marks_are_refused_until_undone(service, learner, when):
    body = f"learner,item,score,time\n{learner},add,2,{when}\n{learner},take,1,{when}"
    wrong = send(service, body, max_score=10)
    assert refusal(service, body, max_score=4) == ["again"]
    assert wrong["id"] in service.http.post("/v1/imports?max_score=4", content=body).text
    assert counts(send(service, body, max_score=10)) == {"repeats": 2}
    undo(service, wrong)
    assert counts(send(service, body, max_score=4)) == {"counted": 2}
    assert scores(service, learner) == [0.5, 0.25]


def test_a_changed_mark_is_refused_and_more_tries_on_one_date_are_not(service, learner):
    def day(*marks):
        rows = (f"{learner},add,{mark},2026-03-02" for mark in marks)
        return "\n".join(["learner,item,score,date", *rows])

    send(service, day(0))
    assert refusal(service, day(0.5)) == ["again"]
    assert counts(send(service, day(0, 1))) == {"repeats": 1, "retries": 1}
    assert counts(send(service, day(0))) == {"repeats": 1}
    send(service, day(0.5), again=True)
    assert scores(service, learner) == [0, 1, 0.5]


def test_an_interrupted_import_is_completed_by_sending_it_again(service, learner):
    body = matrix(learner, "a 101", "b 001")
    file = read_responses(Upload("f", body.encode()))
    begun = service.http.post(
        "/v1/imports/begin",
        content=encode_outline(outline(file, "f", None, again=False, same_items=True)),
    )
    record = msgspec.json.decode(begun.content, type=Plan).record
    first = Rows(file, record, live=False).at(np.arange(4))
    service.http.post(f"/v1/imports/{record.id}/rows", content=msgspec.json.encode(first))
    assert counts(send(service, body)) == {"repeats": 4, "counted": 2}
    assert scores(service, f"{learner}-b") == [0, 0, 1]
    for bad in b"", b"learner,item,score", zlib.compress(b"\x81\xa4name\x01"):
        assert service.http.post("/v1/imports/begin", content=bad).status_code == 422


def test_an_erased_learner_stays_out_and_the_others_are_still_repeats(service, learner):
    body = matrix(learner, "a 101", "b 001")
    first = send(service, body, name=f"{learner}-a.csv")
    assert service.http.delete("/v1/learner", params={"learner": f"{learner}-a"}).status_code == 200
    assert counts(send(service, body)) == {"repeats": 3, "erased": 3}
    assert counts(send(service, matrix(learner, "b 001"))) == {"repeats": 3}
    assert learner not in service.http.get("/v1/imports").text
    undo(service, first)
    assert scores(service, f"{learner}-a") == scores(service, f"{learner}-b") == []


def test_relative_times_keep_their_gaps_and_are_not_shown_as_dates(service, learner):
    for name, start in (learner, 4_000_000), (f"{learner}-dated", 1_700_000_000):
        rows = [f"{name},item-0{n % 3 + 1},{n % 2},add,{start + 9000 * n**2}" for n in range(20)]
        for part in rows[:10], rows:
            sent = send(service, "\n".join(["learner,item,score,skill,time", *part]))
            assert counts(sent)["counted"] == 10
    dated = service.mastery(f"{learner}-dated")["add"] | {"learner": learner, "time": None}
    assert service.mastery(learner)["add"] == service.mastery(learner, at=2e9)["add"] == dated
    points = get(service.http, "/v1/trajectory", learner=learner)["points"]
    assert {point["time"] for point in points} == {None}


def test_the_commands_try_send_list_and_undo(service, learner, tmp_path):
    (file := tmp_path / "marks.csv").write_text(
        f"learner,item,score\n{learner},q1,0\n{learner},q1,4\n{learner},q2,2\n"
    )
    options = file, "--max-score", 4, "--quiz", learner
    tried = command(service, "send", *options, "--dry-run")
    assert re.search(r"Mean score +0.50", tried)
    assert scores(service, learner) == []
    sent = command(service, "send", *options)
    assert re.search(r"Scored +3\s+Counted +2\s+Retries +1", sent)
    assert re.search(r"Already counted +3", command(service, "send", *options, "--dry-run"))
    import_id = re.search(r"Import +(\w+)", sent)[1]
    assert re.search(
        rf"{import_id} .* marks.csv +3 +2 +scored", command(service, "imports", "list")
    )
    assert "Undid" in command(service, "imports", "undo", import_id)
    assert scores(service, learner) == []


@pytest.mark.parametrize("service", ["cluster"], indirect=True)
def test_a_file_sent_straight_to_kafka_is_an_import_too(service, learner):
    (service.folder / "direct.csv").write_text(body := matrix(learner, "a 101"))
    assert re.search(r"Scored +3", service.run("send", "direct.csv", "--same-items"))
    undo(service, {"id": send(service, body)["holds"][0]})
    assert scores(service, f"{learner}-a") == []


def test_a_dry_run_needs_no_service(embedded):
    (embedded.folder / "marks.csv").write_text("learner,item,score\nann,q1,1\n")
    assert "Read 1 responses" in embedded.run("send", "marks.csv", "--dry-run", api_key=None)


def test_files_that_were_sent_before_imports_were_kept_are_recognised(service, learner):
    def old_way(body):
        """As release 0.2.0 sent a file: under ids derived from each row alone."""
        responses = read_responses(Upload("old", body.encode())).responses
        columns = responses.learner, responses.label, responses.score.tolist()
        rows = [
            answer(responses.learners[who], item=responses.labels[what].item, score=score, id=made)
            for who, what, score, made in zip(
                *columns, derive_ids(responses, count_repeats=True), strict=True
            )
        ]
        service.post(rows)

    old_way(matrix(learner, "a 101", "b 001"))
    service.post(answer(f"{learner}-a", item="item-02"))
    assert counts(send(service, matrix(learner, "b 001", "a 101"))) == {"repeats": 6}
    next_week = send(service, matrix(learner, "a 101", "b 011"))
    assert (counts(next_week), next_week["resembles"]["equal_rows"]) == ({"counted": 6}, 5)
    grown = matrix(learner, "a 101", "b 001", "c 111")
    assert counts(send(service, grown)) == {"repeats": 6, "counted": 3}
    assert counts(send(service, grown)) == {"repeats": 9}


@pytest.mark.parametrize("recovery", ["rebuild", "restore"])
def test_imports_can_be_undone_after_a_recovery(stack, recovery, bank_file):
    process = stack.serve("--bank", bank_file, "--frozen")
    kept, gone = send(stack, matrix("x", "a 101"), cohort="7B"), send(stack, matrix("x", "a 000"))
    undo(stack, gone)
    listed, mastery = get(stack.http, "/v1/imports"), stack.mastery("x-a")
    process.stop()
    if recovery == "restore":
        stack.run("backup", "saved")
        stack.settings |= {"data": stack.folder / "new"}
        if "prefix" in stack.settings:
            stack.settings["prefix"] += "new"
        stack.run("restore", "saved")
    else:
        stack.run("rebuild")
    stack.serve("--frozen")
    assert (get(stack.http, "/v1/imports"), stack.mastery("x-a")) == (listed, mastery)
    assert counts(send(stack, matrix("x", "a 101"))) == {"repeats": 3}
    undo(stack, kept)
    assert (scores(stack, "x-a"), members(stack, "7B")) == ([], [])


def refusal(service, body, **query):
    reply = service.http.post("/v1/imports", params=query, content=body)
    assert reply.status_code == 422, reply.text
    return [fix["option"] for fix in reply.json()["problem"]["fixes"]]


def test_a_second_moodle_quiz_needs_a_name_and_a_later_download_does_not(service, learner):
    def report(*days):
        head = "Email address,State,Started on,Completed,Time taken,Grade/2.00,F 1 /1.00,F 2 /1.00"
        times = [f"{day} March 2026 9:00 AM,{day} March 2026 9:10 AM" for day in days]
        return "\n".join([head, *(f"{learner},Finished,{t},10 mins,1.00,1.00,0.00" for t in times)])

    send(service, report(2))
    assert counts(send(service, report(2, 3))) == {"repeats": 2, "counted": 2}
    assert refusal(service, report(9)) == ["quiz", "same_items"]
    send(service, report(9), quiz="Cells")
    send(service, report(10), same_items=True)
    answers = get(service.http, "/v1/learner/export", learner=learner)["answers"]
    assert [each["item"] for each in answers[::2]] == ["F 1", "F 1", "Cells / F 1", "F 1"]


def test_a_sheet_with_numbered_items_needs_a_name_unless_it_holds_the_first(service, learner):
    first = send(service, f"student,w1,w2\n{learner},1,0", cohort="8A")
    next_week = f"student,w1,w2\n{learner},1,1"
    assert counts(send(service, next_week, same_items=True)) == {"counted": 2}
    assert counts(send(service, next_week)) == {"repeats": 2}
    for rest in "w3\n{},0,0,1", "essay,total\n{},0,0,1,1", "total\n{},0,1,1":
        other = "student,w1,w2," + rest.format(learner)
        assert refusal(service, other) == refusal(service, other, dry_run=True) != []
    grown = send(service, f"student,w1,w2,w3\n{learner},1,0,1", cohort="8B")
    assert (counts(grown), grown["holds"]) == ({"repeats": 2, "counted": 1}, [first["id"]])
    assert "Repeats put nobody in '8B'" in grown["notes"][1]


@pytest.mark.parametrize("name", ["Ann Lee", "ann_lee", "AnnLee", "ANN-LEE"])
def test_no_spelling_of_a_learner_stays_in_an_imports_name(name):
    file = read_responses(Upload(name, b"learner,item,score\nAnn Lee,p,1"))
    assert outline(file, f"{name} week 1.csv", None, again=False).name == "(learner) week 1.csv"
