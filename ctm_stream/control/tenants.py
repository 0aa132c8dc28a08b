"""The tenants that the operator has made a key for."""

from ctm_stream.control.topic import Control

_KIND = "tenant"


async def register(control: Control, tenant: str) -> None:
    if tenant and not is_registered(control, tenant):
        await control.whole.put(_KIND, tenant, control.clock())


async def unregister(control: Control, tenant: str) -> None:
    await control.whole.put(_KIND, tenant, None)


def registered_at(control: Control, tenant: str) -> float | None:
    return control.whole.entry(_KIND, tenant, float)


def is_registered(control: Control, tenant: str) -> bool:
    return registered_at(control, tenant) is not None


def registered(control: Control) -> list[str]:
    return [*control.whole.entries(_KIND, float)]
