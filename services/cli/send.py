"""ctm-stream send."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from ctm_services.cli import console
from ctm_services.cli.options import ResponseSource, reads_responses
from ctm_stream.errors import InputError

if TYPE_CHECKING:
    from ctm_services.sending import Tally

_BATCH = 5000
_NAMES = {
    "scored": "Scored",
    "accepted": "Accepted, to be scored",
    "duplicate": "Already counted",
    "voided": "Voided",
    "erased": "Of erased learners",
    "rejected": "Rejected",
}


@reads_responses
def send(
    source: ResponseSource,
    url: Annotated[
        str | None,
        typer.Option(envvar="CTM_URL", help="The gateway.", show_default="http://127.0.0.1:8000"),
    ] = None,
    key: Annotated[str | None, typer.Option(envvar="CTM_API_KEY", help="Its API key.")] = None,
    rate: Annotated[float | None, typer.Option(min=0.01, help="Responses a second.")] = None,
    wait: Annotated[bool, typer.Option(help="Wait until they are scored.")] = True,
    live: Annotated[
        bool, typer.Option("--live", help="Untimed rows are new, so their events may alert people.")
    ] = False,
) -> None:
    """Feed a file to a running service. Sending it twice changes nothing.

    With CTM_KAFKA_BROKERS and CTM_REDIS_URL set, and no --url, it goes straight to Kafka.
    """
    import asyncio

    from ctm_services.sending import by_cluster, by_gateway, feed
    from ctm_services.settings import load_settings
    from ctm_stream.ingest.files import messages

    settings = load_settings()
    if url is None and settings.is_cluster:
        opening = by_cluster(settings)
    elif key is None:
        raise InputError("Give the service's API key with --key or CTM_API_KEY")
    else:
        opening = by_gateway(url or f"http://127.0.0.1:{settings.port}", key)
    file, began = source.read(), time.monotonic()
    size = _BATCH if rate is None else max(1, min(_BATCH, int(rate / 5)))

    async def run() -> "Tally":
        async with opening as route:
            with console.progress("Sending") as advance:
                return await feed(
                    route,
                    messages(file, size, live=live),
                    wait=wait,
                    rate=rate,
                    sent=lambda count: advance(count / len(file.responses)),
                )

    tally = asyncio.run(run())
    rows: dict[str, object] = {_NAMES[name]: count for name, count in tally.outcomes.items()}
    if tally.outcomes["scored"]:
        rows["Events"] = console.counted(tally.events)
    console.summary(
        f"Sent {len(file.responses):,} responses in {time.monotonic() - began:.1f} s", rows
    )
    for note in file.notes:
        console.out.print(note)
    if tally.errors:
        raise InputError(f"Some responses were rejected: {console.counted(tally.errors)}")
