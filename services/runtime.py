"""What every service starts from: the settings' backend, and the installation in it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from ctm_services.settings import Settings
from ctm_stream.backends.embedded import open_embedded
from ctm_stream.control import banks
from ctm_stream.control.topic import Control
from ctm_stream.errors import UnavailableError
from ctm_stream.formats.bank_file import load_bank_as_written
from ctm_stream.formats.rules_file import load_rules
from ctm_stream.model.bank import Bank
from ctm_stream.model.rules import Rules
from ctm_stream.ports import Backend
from ctm_stream.recovery import audit
from ctm_stream.recovery.backup import check_restored

logger = logging.getLogger(__name__)
_PATIENCE_SECONDS = 15


class Runtime(NamedTuple):
    settings: Settings
    backend: Backend
    control: Control


def _open_backend(settings: Settings, create: bool) -> AbstractAsyncContextManager[Backend]:
    if settings.kafka_brokers is None or settings.redis_url is None:
        return open_embedded(settings.data, create=create)
    # Importing the servers' clients takes a tenth of a second, which an embedded command can save.
    from ctm_stream.backends.cluster import open_cluster
    from ctm_stream.backends.kafka.client import KafkaAccess

    access = KafkaAccess(
        brokers=settings.kafka_brokers,
        tls=settings.kafka_tls,
        ca_file=settings.kafka_ca_file,
        cert_file=settings.kafka_cert_file,
        key_file=settings.kafka_key_file,
        sasl_mechanism=settings.kafka_sasl_mechanism,
        user=settings.kafka_user,
        password=settings.kafka_password.get_secret_value() if settings.kafka_password else None,
    )
    redis_url = settings.redis_url.get_secret_value()
    return open_cluster(
        access,
        redis_url,
        settings.prefix,
        settings.partitions,
        copies=settings.kafka_replicas,
        create=create,
    )


async def _start(control: Control, bank: Bank | None, rules: Rules | None) -> None:
    """A start that changes the bank or the rules is entered in the audit trail."""
    made = await banks.start(control, bank, rules)
    if made is None or made.number == 1:
        return
    if made.source:
        await audit.record_command(control, "banks", "--bank", {"version": made.bank_version})
    before, after = [await control.scoring(number) for number in (made.number - 1, made.number)]
    if before.snapshot.rules != after.snapshot.rules:
        await audit.record_command(control, "rules", "--rules", {})


@asynccontextmanager
async def open_runtime(
    settings: Settings, *, serving: bool = True, create: bool = True
) -> AsyncIterator[Runtime]:
    """Waits a little for servers that are still starting. Only a service brings a snapshot."""
    bank = load_bank_as_written(settings.bank) if serving and settings.bank else None
    rules = load_rules(settings.rules) if serving and settings.rules else None
    deadline = time.monotonic() + _PATIENCE_SECONDS
    async with AsyncExitStack() as opened:
        while True:
            try:
                backend = await opened.enter_async_context(_open_backend(settings, create))
                control = Control(backend.log)
                await control.install()
                if serving:
                    check_restored(control)
                    await _start(control, bank, rules)
                break
            except UnavailableError as error:
                await opened.aclose()
                if time.monotonic() > deadline:
                    raise
                logger.warning("Waiting for the servers: %s", error)
                await asyncio.sleep(1)
        yield Runtime(settings, backend, control)
