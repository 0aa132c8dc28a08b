"""ctm-stream lti."""

from enum import StrEnum
from typing import Annotated, Any
from urllib.parse import quote

import typer

from ctm_services.cli import console
from ctm_services.cli.manage.remote import Key, Remote, Url, printable, show, when

app = typer.Typer(name="lti", help="Let teachers and learners launch from an LMS.")
Learner = Annotated[
    str | None, typer.Option(help="How its people are named as learners, such as '{sourcedid}'.")
]
Cohort = Annotated[
    str | None, typer.Option(help="How its courses are named as cohorts, such as '{label}'.")
]
Origins = Annotated[
    list[str] | None,
    typer.Option("--origin", help="The LMS's address in a browser. Repeat it for several."),
]


class Product(StrEnum):
    MOODLE = "moodle"
    CANVAS = "canvas"
    OPEN_EDX = "open-edx"
    OTHER = "other"


def _choices(learner: str | None, cohort: str | None, origins: list[str] | None) -> dict[str, Any]:
    return {"learner": learner, "cohort": cohort, "origins": origins or []}


def _path(platform_id: str) -> str:
    return f"/v1/lti/platforms/{quote(platform_id, safe='')}"


@app.command()
def invite(
    origins: Origins = None,
    learner: Learner = None,
    cohort: Cohort = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Make an address with which Moodle, Canvas or another LMS registers itself."""
    choices = _choices(learner, cohort, origins)
    made = Remote(url, key).call("POST", "/v1/lti/invitations", json=choices)
    console.errors.print(f"Paste this into the LMS by {when(made['expires'])}. It works once.")
    console.out.print(made["url"], soft_wrap=True)


@app.command()
def add(
    issuer: Annotated[str, typer.Argument(help="The platform's id, usually its address.")],
    client_id: Annotated[str, typer.Option(help="The id that it gave this tool.")],
    auth_url: Annotated[str, typer.Option(help="Its authentication request URL.")],
    token_url: Annotated[str, typer.Option(help="Its access token URL.")],
    keys_url: Annotated[str, typer.Option(help="Its public keyset URL.")],
    product: Annotated[Product, typer.Option(help="Sets the default names.")] = Product.OTHER,
    deployment: Annotated[
        list[str] | None, typer.Option(help="Let only this deployment launch. Repeatable.")
    ] = None,
    audience: Annotated[str | None, typer.Option(help="If not the access token URL.")] = None,
    origins: Origins = None,
    learner: Learner = None,
    cohort: Cohort = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Register an LMS by hand. `lti list` shows the addresses to give it."""
    setup = _choices(learner, cohort, origins) | {
        "issuer": issuer,
        "client_id": client_id,
        "auth_url": auth_url,
        "token_url": token_url,
        "keys_url": keys_url,
        "product": product,
        "deployments": deployment or [],
        "audience": audience,
    }
    made = Remote(url, key).call("POST", "/v1/lti/platforms", json=setup)
    console.out.print(f"Registered platform {made['id']}")


@app.command("list")
def list_platforms(url: Url = None, key: Key = None) -> None:
    """List the registered platforms, and this tool's own addresses."""
    found = Remote(url, key).call("GET", "/v1/lti/platforms")
    for name in "login", "launch", "keys":
        console.out.print(printable(f"{name.title()} URL: {found[f'{name}_url']}"), soft_wrap=True)
    rows = [
        (
            each["id"],
            each["setup"]["issuer"] + ("" if each["active"] else " (its key has ended)"),
            each["setup"]["client_id"],
            each["setup"]["learner"],
            each["setup"]["cohort"],
            " ".join(each["setup"]["origins"]),
            len(each["cohorts"]),
        )
        for each in found["platforms"]
    ]
    headings = "Id", "Issuer", "Client id", "Learner", "Cohort", "Origins", "Courses"
    show(headings, rows, "There are no platforms.")


@app.command()
def change(
    id: str,
    origins: Origins = None,
    learner: Learner = None,
    cohort: Cohort = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Change how a platform's learners or cohorts are named, or where it is."""
    Remote(url, key).call("PATCH", _path(id), json=_choices(learner, cohort, origins))
    console.out.print(f"Changed platform {id}")


@app.command()
def remove(id: str, url: Url = None, key: Key = None) -> None:
    """Remove a platform. Its cohorts and their answers stay."""
    Remote(url, key).call("DELETE", _path(id))
    console.out.print(f"Removed platform {id}")
