"""How to reach Kafka, and what its errors mean to the pipeline."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.helpers import create_ssl_context

from ctm_stream.errors import InputError, UnavailableError

CALL_SECONDS = 10.0
"""How long any one call may take before Kafka counts as unavailable."""
_GOODBYE_SECONDS = 2.0
_DENIED = (
    errors.AuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
)


@dataclass(frozen=True)
class KafkaAccess:
    brokers: str
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    sasl_mechanism: str = "PLAIN"
    user: str | None = None
    password: str | None = field(default=None, repr=False)

    def options(self) -> dict[str, Any]:
        """Keywords for any of aiokafka's clients."""
        options: dict[str, Any] = {
            "bootstrap_servers": [broker.strip() for broker in self.brokers.split(",")],
            "client_id": "ctm-stream",
        }
        protocol = "PLAINTEXT"
        if self.tls or self.ca_file or self.cert_file:
            protocol = "SSL"
            options["ssl_context"] = create_ssl_context(
                cafile=self.ca_file, certfile=self.cert_file, keyfile=self.key_file
            )
        if self.user:
            protocol = f"SASL_{protocol}"
            options["sasl_mechanism"] = self.sasl_mechanism
            options["sasl_plain_username"] = self.user
            options["sasl_plain_password"] = self.password or ""
        return options | {"security_protocol": protocol}


@asynccontextmanager
async def translated(seconds: float = CALL_SECONDS) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except _DENIED as error:
        raise InputError(f"Kafka refused access: {error}") from None
    except TimeoutError:
        raise UnavailableError(f"Kafka did not answer within {seconds:.0f} seconds") from None
    except (errors.KafkaError, OSError) as error:
        raise UnavailableError(f"Kafka: {error}") from error


@asynccontextmanager
async def administering(options: dict[str, Any]) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**options)
    try:
        async with translated(30):
            await admin.start()
            yield admin
    finally:
        await admin.close()


async def shut(client: AIOKafkaProducer | AIOKafkaConsumer) -> None:
    """Ends a client and all its tasks, even if it never started or the brokers are gone.

    aiokafka's `stop` alone waits for the brokers, and if it is cancelled the client lives on: a
    producer would deliver, minutes later, what was reported as failed. There is no public way to
    abandon one, and `stop` can also raise the `CancelledError` of one of its own tasks.
    """
    if isinstance(client, AIOKafkaProducer):
        if sending := client._sender.sender_task:
            sending.remove_done_callback(client._sender._fail_all)  # It raises, if idempotent.
        queue = client._message_accumulator
        # A batch that waits for a retry takes itself out of this set as it fails, or else raises.
        queue._pending_batches.update(*queue._batches.values())
        queue.fail_all(errors.KafkaConnectionError("the producer was closed"))
        connections, workers = client.client, [client._sender]
    else:
        connections, workers = client._client, [client._coordinator, client._fetcher]
    stopping = asyncio.create_task(client.stop())
    try:
        await asyncio.wait([stopping], timeout=_GOODBYE_SECONDS)
    finally:
        owned = [value for worker in workers if worker for value in vars(worker).values()]
        owned += [each for value in owned if isinstance(value, set) for each in value]
        for task in stopping, *owned:
            if isinstance(task, asyncio.Task):
                task.cancel()
                task.add_done_callback(lambda done: done.cancelled() or done.exception())
        # It awaits futures that may just have been cancelled, and would raise as they do.
        await asyncio.gather(connections.close(), return_exceptions=True)
