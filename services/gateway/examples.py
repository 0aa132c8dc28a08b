"""The examples at /docs. A test executes them all, from the top of the page down.

Every id in them begins with "example", so that trying one touches no real learner, item or class.
"""

from typing import Any

_LEARNER, _LEAVER = "example-learner", "example-leaver"
_COHORT, _SKILL, _ITEM = "example-class", "example-skill", "example-item"
_SITE = "https://lms.example"
_STATEMENT = {
    "actor": {"account": {"homePage": _SITE, "name": _LEARNER}},
    "verb": {"id": "http://adlnet.gov/expapi/verbs/answered"},
    "object": {"id": f"{_SITE}/{_ITEM}"},
    "result": {"success": True},
}
_GRADE_EVENT = {
    "type": "GradeEvent",
    "object": {
        "type": "Attempt",
        "assignee": f"{_SITE}/{_LEARNER}",
        "assignable": {"type": "AssessmentItem", "id": f"{_SITE}/{_ITEM}"},
    },
    "generated": {"type": "Score", "scoreGiven": 3, "maxScore": 4},
}
_RULES = {"skills": {_SKILL: {"threshold": 0.8}}}

_BODIES: dict[str, Any] = {
    "post_responses": {
        "id": "example-answer",
        "learner": _LEARNER,
        "item": _ITEM,
        "skill": _SKILL,
        "cohort": _COHORT,
        "choice": "B",
        "score": 1,
    },
    "post_corrections": {"id": "example-answer", "learner": _LEARNER, "score": 0},
    "post_answer_key": {_ITEM: "B"},
    "post_statements": _STATEMENT,
    "put_statement": _STATEMENT,
    "post_caliper": _GRADE_EVENT,
    "post_import": f"learner,item,skill,score\n{_LEARNER},example-task,{_SKILL},1\n",
    "post_import_rows": [{"id": "example-row", "learner": _LEARNER, "item": _ITEM, "score": 1}],
    "finish_import": {"counted": 1},
    "next_item": {"learner": _LEARNER, "skill": _SKILL},
    "post_curriculum": {"skills": [{"id": _SKILL, "name": "An example skill"}]},
    "post_curriculum_file": f"skill,name,prerequisites\nexample-sequel,What follows,{_SKILL}\n",
    "post_rules": _RULES,
    "put_rules": _RULES,
    "post_catalogue": {"items": [{"id": _ITEM, "name": "An example item", "skills": [_SKILL]}]},
    "post_catalogue_file": f"item,skill\nexample-task,{_SKILL}\n",
    "post_roster": [{"learner": _LEARNER, "cohort": _COHORT, "name": "An example learner"}],
    "post_roster_file": f"learner,cohort\n{_LEARNER},{_COHORT}\n",
    "edit_cohort": {"name": "An example class"},
    "make_key": {"name": "example-key", "scopes": ["read"], "cohorts": [_COHORT]},
    "make_link": {"learner": _LEARNER},
    "add_webhook": {"url": f"{_SITE}/events", "cohorts": ["example-subscribers"]},
    "add_platform": {
        "issuer": _SITE,
        "client_id": "example-client",
        "auth_url": f"{_SITE}/mod/lti/auth.php",
        "token_url": f"{_SITE}/mod/lti/token.php",
        "keys_url": f"{_SITE}/mod/lti/certs.php",
        "product": "moodle",
    },
    "change_platform": {"learner": "account:{issuer}|{username}"},
    "invite_platform": {"origins": [_SITE]},
    "put_gradebook": {"skills": []},
    "erase_many": {"learners": [_LEAVER]},
    "set_retention": {"days": None},
    "resend_dead_letters": [],
}
"""By the route's name. A route that takes a file has its text."""

_REQUIRED = {"learner": _LEARNER, "item": _ITEM, "cohort": _COHORT}
"""For a parameter of this name, wherever it must be given."""
_PARAMETERS: dict[str, dict[str, Any]] = {
    "post_responses": {"wait": True},
    "post_corrections": {"wait": True},
    "post_import": {"name": "example.csv", "cohort": _COHORT},
    "stream_events": {"follow": False, "after": "start", "learner": _LEARNER},
    "erase_learner": {"learner": _LEAVER},
}

_LINKS = {
    "post_import": {"get_import": {"id": "id"}, "undo_import": {"id": "id"}},
    "begin_import": {"post_import_rows": {"id": "record/id"}, "finish_import": {"id": "record/id"}},
    "get_banks": {
        "get_bank": {"version": "live"},
        "compare_banks": {"before": "live", "after": "live"},
        "pin_bank": {"version": "live"},
        "roll_back": {"version": "live"},
    },
    "make_key": {"revoke_key": {"id": "id"}},
    "add_webhook": {"remove_webhook": {"id": "id"}},
    "add_platform": {"change_platform": {"id": "id"}, "remove_platform": {"id": "id"}},
    "get_dead_letters": {"discard_dead_letter": {"id": "dead_letters/0/id"}},
}
"""What the service makes up can have no example. By the route whose reply holds it: the routes
that take it, each with its parameters and their places in that reply."""


def _add_body(operation: dict[str, Any], example: Any) -> None:
    body = operation["requestBody"]
    if isinstance(example, str):
        # The page offers the first kind. It has a box for text, but only a chooser for a file.
        text = {"schema": {"type": "string"}, "example": example}
        body["content"] = {"text/plain": text, **body["content"]}
    else:
        body["content"]["application/json"]["example"] = example


def _add_link(
    giver: dict[str, Any], label: str, taker: dict[str, Any], places: dict[str, str]
) -> None:
    name, success = taker["operationId"], min(giver["responses"])
    values = {parameter: f"$response.body#/{place}" for parameter, place in places.items()}
    links = giver["responses"][success].setdefault("links", {})
    links[name] = {"operationId": name, "parameters": values}
    for parameter in taker["parameters"]:
        if place := places.get(parameter["name"]):
            parameter["description"] = f"Such as `{place}` in the reply to {label}."


def add_examples(paths: dict[str, dict[str, Any]]) -> None:
    """Fills in the `paths` of an OpenAPI description."""
    operations, labels = {}, {}
    for path, methods in paths.items():
        for method, operation in methods.items():
            operations[name := operation["operationId"]] = operation
            labels[name] = f"{method.upper()} {path}"
    for name, operation in operations.items():
        if name in _BODIES:
            _add_body(operation, _BODIES[name])
        for parameter in operation.get("parameters", ()):
            values = (_REQUIRED if parameter["required"] else {}) | _PARAMETERS.get(name, {})
            if parameter["name"] in values:
                parameter["example"] = values[parameter["name"]]
        for taker, places in _LINKS.get(name, {}).items():
            _add_link(operation, labels[name], operations[taker], places)
