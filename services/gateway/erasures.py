"""Erasing one learner, or many at the end of a year, and the retention time."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response
from msgspec import Meta, Struct

from ctm_services.gateway.auditing import note_of
from ctm_services.gateway.callers import ADMIN, Name
from ctm_services.gateway.context import Gateway, Running, as_json, read_json
from ctm_services.gateway.shapes import shapes
from ctm_services.monitoring.watch import WATCH
from ctm_stream.control import cohorts
from ctm_stream.errors import CtmError, ForbiddenError, InputError, MissingError
from ctm_stream.imports.rosters import change_roster
from ctm_stream.lti import courses
from ctm_stream.messages.incoming import Enrol, Text
from ctm_stream.messages.limits import MAX_BATCH
from ctm_stream.messages.tenants import Tenant
from ctm_stream.queries.cohorts import enrolled, members_of
from ctm_stream.recovery import erasure, leavers, retention
from ctm_stream.recovery.tenant_erasure import erase_tenant, under_way

router = APIRouter(tags=["Export and erasure"], dependencies=[ADMIN])
_MOST_SHOWN = 1000
_Days = Annotated[int, Meta(ge=1, le=36_500)]
_Count = Annotated[int, Meta(ge=0)]


class ErasureReceipt(Struct, omit_defaults=True):
    finished: bool
    problem: str | None = None
    """What keeps it from finishing, such as a lack of disk."""


class BulkErasure(Struct, forbid_unknown_fields=True):
    """Whom to erase: exactly one of `cohorts`, `learners`, `idle_days` and `tenant`."""

    cohorts: Annotated[list[Text], Meta(min_length=1, max_length=1000)] | None = None
    shared: bool = False
    """Also erase the cohorts' learners who are in another cohort. Otherwise they only leave."""
    learners: Annotated[list[Text], Meta(min_length=1, max_length=MAX_BATCH)] | None = None
    idle_days: _Days | None = None
    tenant: Tenant | None = None
    """Its learners, and all else of its own, keys included."""
    confirm: _Count | None = None
    """The number of learners that this erases. Without it, the request is a preview."""


class BulkReceipt(Struct):
    learners: int
    """How many are erased, or would be."""
    confirmed: bool = False
    """False for a preview, which changed nothing."""
    finished: bool = False
    problem: str | None = None
    ids: list[str] = []
    """In a preview, the first thousand of them."""
    unknown: list[str] = []
    """The ids of a list that name no learner. Ids are matched exactly."""
    shared: int = 0
    """How many of the cohorts' learners are in another cohort too."""
    other_cohorts: dict[str, int] = {}
    """Those other cohorts, each with how many of them it has."""


class Pending(Struct):
    pending: int
    """Learners whose erasure has begun and not finished."""
    tenants: list[str]
    """For the operator, the tenants that are being erased."""
    problem: str | None


class NewRetention(Struct, forbid_unknown_fields=True):
    days: _Days | None
    """Null keeps learners for good."""
    confirm: _Count | None = None
    """The number of learners who are idle for that long already, if there are any."""


class RetentionTime(Struct):
    days: int | None


@router.delete("/v1/learner", **shapes(ErasureReceipt, None, (200, 202)))
async def erase_learner(request: Request, gateway: Running, learner: Name) -> Response:
    """Erases a learner for good. 202 if that is durable, and will finish by itself."""
    await _announce(request, gateway, [learner])
    finished = await erasure.erase(gateway.sender, [learner])
    receipt = ErasureReceipt(finished, None if finished else WATCH.problem)
    return as_json(receipt, 200 if finished else 202)


async def _announce(
    request: Request, gateway: Gateway, learners: list[str], trail: Gateway | None = None
) -> None:
    """Enters an erasure in the audit trail before it begins, while the names can still be read."""
    try:
        names = [each.name for each in (await enrolled(gateway.reading, learners)).values()]
    except CtmError:  # An erasure needs only the log, and does not wait for the store.
        names = []
    note = note_of(request)
    note.add(learners, learners=len(learners))
    await note.enter("erase", trail, erasing={*learners, *filter(None, names)})


@router.post("/v1/erasures", **shapes(BulkReceipt, BulkErasure, (200, 202)))
async def erase_many(request: Request, gateway: Running) -> Response:
    """Erases cohorts, a list of learners, idle learners or a tenant, for good.

    It only previews unless `confirm` is given, and answers 409 if that is not the right number.
    """
    order, trail = await read_json(request, BulkErasure), gateway
    if [order.cohorts, order.learners, order.idle_days, order.tenant].count(None) != 3:
        raise InputError("Give exactly one of `cohorts`, `learners`, `idle_days` and `tenant`")
    if order.tenant is not None:  # Its own trail goes with it, so the operator's has the entry.
        gateway, trail = await _view_of(gateway, order.tenant), gateway.of("")
    note = note_of(request)
    if order.confirm is None:
        note.skip()
    learners, receipt = await _choose(gateway, order)
    if order.confirm is None:
        receipt.ids = learners[:_MOST_SHOWN]
        return as_json(receipt)
    _check_count(order.confirm, learners)

    note.add(cohorts=order.cohorts, idle_days=order.idle_days, tenant=order.tenant)
    await _announce(request, gateway, learners, trail)
    if order.tenant is not None:
        finished = await erase_tenant(
            gateway.control, gateway.keys, order.tenant, gateway.settings.wait_seconds
        )
    else:
        finished = await erasure.erase(gateway.sender, learners)
        if order.cohorts:
            finished &= await _disband(gateway, order.cohorts, learners)
    receipt.confirmed, receipt.finished = True, finished
    receipt.problem = None if finished else WATCH.problem
    return as_json(receipt, 200 if finished else 202)


async def _view_of(gateway: Gateway, tenant: str) -> Gateway:
    if gateway.tenant not in ("", tenant):
        raise ForbiddenError("A tenant's key can erase that tenant alone")
    if not gateway.tenant and tenant not in await gateway.tenants():
        raise MissingError("There is no such tenant")
    return gateway.of(tenant)


def _check_count(confirmed: int | None, learners: list[str]) -> None:
    if confirmed != len(learners):
        problem = f"This would erase {len(learners)} learners. To go on, give that as `confirm`"
        raise HTTPException(409, problem)


async def _choose(gateway: Gateway, order: BulkErasure) -> tuple[list[str], BulkReceipt]:
    """The learners that the order covers, once all that was sent before it has been scored."""
    reading, control = gateway.reading, gateway.control
    await control.refresh()
    if order.idle_days:
        limit = retention.proposed(control, order.idle_days)
        learners = await retention.overdue(gateway.sender, reading, limit)
        return learners, BulkReceipt(len(learners))
    await gateway.sender.let_scorers_catch_up()
    if order.learners:
        found = await enrolled(reading, sorted({*order.learners}))
        unknown = [learner for learner, each in found.items() if not each.is_known]
        return [*found], BulkReceipt(len(found), unknown=unknown)
    if order.cohorts:
        for cohort, members in (await members_of(reading, order.cohorts)).items():
            if not members and cohorts.details(control, cohort) == cohorts.Details():
                raise MissingError(f"There is no cohort {cohort!r}")
        only_here, shared, others = await leavers.divide(reading, {*order.cohorts})
        learners = sorted(only_here + shared) if order.shared else only_here
        return learners, BulkReceipt(len(learners), shared=len(shared), other_cohorts=dict(others))
    learners = await leavers.everyone(reading)
    return learners, BulkReceipt(len(learners))


async def _disband(gateway: Gateway, ids: list[str], erased: list[str]) -> bool:
    """Takes out the members who were spared, and forgets the cohorts. True once that is applied."""
    gone = {*erased}
    spared = [
        Enrol(learner, cohort, member=False)
        for cohort, members in (await members_of(gateway.reading, ids)).items()
        for learner in members
        if learner not in gone
    ]
    await courses.forget(gateway.control, ids)
    await cohorts.save(gateway.control, dict.fromkeys(ids, cohorts.Details()))
    return not spared or (await change_roster(gateway.sender, gateway.reading, spared)).done


@router.get("/v1/erasures", **shapes(Pending))
async def get_erasures(gateway: Running) -> Response:
    """How many erasures have yet to finish."""
    await gateway.control.refresh()
    count = erasure.pending_of(gateway.control)
    tenants = [] if gateway.tenant else under_way(gateway.control)
    return as_json(Pending(count, tenants, WATCH.problem if count or tenants else None))


@router.get("/v1/retention", **shapes(RetentionTime))
async def get_retention(gateway: Running) -> Response:
    """After how many idle days a learner is erased. Null, the default, is never."""
    await gateway.control.refresh()
    current = retention.of(gateway.control)
    return as_json(RetentionTime(current.days if current else None))


@router.put("/v1/retention", **shapes(RetentionTime, NewRetention))
async def set_retention(request: Request, gateway: Running) -> Response:
    """If learners are idle for that long already, it answers 409 unless `confirm` counts them."""
    new, wanted = await read_json(request, NewRetention), None
    await gateway.control.refresh()
    if new.days is not None:
        wanted = retention.proposed(gateway.control, new.days)
        if overdue := await retention.overdue(gateway.sender, gateway.reading, wanted):
            _check_count(new.confirm, overdue)
    note_of(request).add(days=new.days or "none")
    await retention.save(gateway.control, wanted)
    return as_json(RetentionTime(new.days))
