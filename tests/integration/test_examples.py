"""Every example at /docs, executed as a reader would: from the top of the page down."""

from functools import reduce
from typing import NamedTuple

from ctm_stream.formats.response_files import Upload, read_responses
from ctm_stream.imports.outline import encode_outline, outline
from tests.formats.oneroster import files, school_class, zipped
from tests.integration.tools import get


class Operation(NamedTuple):
    method: str
    path: str
    described: dict


def down_the_page(description):
    """The page groups the routes by their tags, in the order in which it meets those."""
    groups = {}
    for path, methods in description["paths"].items():
        for method, described in methods.items():
            tag = described.get("tags", ["default"])[0]
            groups.setdefault(tag, []).append(Operation(method, path, described))
    return [operation for group in groups.values() for operation in group]


def an_outline():
    file = read_responses(Upload("one.csv", b"id,learner,item,score\nr,example-learner,q,1\n"))
    return encode_outline(outline(file, "one.csv", None, again=False))


BINARY = {"begin_import": an_outline, "post_oneroster": lambda: zipped(files([school_class("7a")]))}
"""The bodies that are no text, and so have no example."""


def body_of(described):
    if "requestBody" not in described:
        return {}
    if make := BINARY.get(described["operationId"]):
        return {"content": make()}
    kind, media = next(iter(described["requestBody"]["content"].items()))
    assert "example" in media, f"Give {described['operationId']} a body in gateway/examples.py"
    return {"json" if kind == "application/json" else "content": media["example"]}


def execute(http, operation, linked):
    method, path, described = operation
    values = {"path": {}, "query": {}}
    for parameter in described.get("parameters", ()):
        value = linked.get(parameter["name"], parameter.get("example"))
        if value is not None:
            values[parameter["in"]][parameter["name"]] = value
        else:
            assert not parameter["required"], f"Give {path} a value in gateway/examples.py"
    url = path.format(**values["path"])
    return http.request(method, url, params=values["query"], **body_of(described))


def links_from(described, reply):
    def value_at(pointer):
        steps = pointer.removeprefix("$response.body#/").split("/")
        return reduce(
            lambda at, step: at[int(step) if step.isdigit() else step], steps, reply.json()
        )

    return {
        link["operationId"]: {name: value_at(place) for name, place in link["parameters"].items()}
        for link in described["responses"].get(str(reply.status_code), {}).get("links", {}).values()
    }


def test_every_example_succeeds_on_a_new_service(stack):
    stack.serve()
    stack.http.post("/xapi/statements", json={"for": "a dead letter to discard"})
    operations, linked, replies = down_the_page(get(stack.http, "/openapi.json")), {}, {}
    for operation in operations:
        name = operation.described["operationId"]
        replies[name] = reply = execute(stack.http, operation, linked.get(name, {}))
        assert reply.is_success, (name, reply.text)
        assert "ctm-ignored" not in reply.headers, name
        assert '"outcome":"rejected"' not in reply.text, name
        linked |= links_from(operation.described, reply)
    assert len(replies) > 50
    assert replies["post_responses"].json()["results"][0]["outcome"] == "scored"
    assert replies["get_dead_letters"].json()["total"] == 1
    # Statements and events get a 200 whatever comes of them, so look for their learners.
    assert len(replies["get_learners"].json()["learners"]) == 3
