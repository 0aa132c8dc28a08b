"""Tenants' calls go to public addresses only. No test here calls anything but its own receiver."""

from contextlib import closing

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.delivery import outbound
from ctm_stream.errors import InputError
from tests.integration.tools import learn
from tests.lti.lms import Lms
from tests.lti.tools import proof, register, send
from tests.support.stack import eventually

PRIVATE = ["127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16"]
PRIVATE += ["100.64.0.0/10", "0.0.0.0/8", "224.0.0.0/4"]


@given(st.one_of(st.ip_addresses(network=each) for each in PRIVATE))
def test_no_spelling_of_a_private_address_is_public(address):
    halves = address.packed.hex(":", 2)
    for text in str(address), f"::ffff:{address}", f"64:ff9b::{address}", f"2002:{halves}::1":
        assert not outbound.is_public(text)


def test_addresses_are_told_apart():
    assert not any(
        map(outbound.is_public, ["::1", "::", "fe80::1", "fd00::1", "fec0::1", "::7f00:1"])
    )
    assert all(map(outbound.is_public, ["8.8.8.8", "2606:4700::1", "64:ff9b::8.8.8.8"]))


@pytest.mark.parametrize("host", ["localhost", "10.1.2.3", "[::1]", "[::ffff:192.168.0.1]"])
def test_an_address_that_is_plainly_private_is_refused_as_text(host):
    outbound.check_url(f"http://{host}/hook", "url", public_only=False)
    with pytest.raises(InputError, match="not a public address"):
        outbound.check_url(f"http://{host}/hook", "url", public_only=True)


async def test_a_name_is_checked_by_the_address_that_it_has(monkeypatch):
    with Lms() as own:
        async with outbound.client(public_only=True) as client:
            with pytest.raises(outbound.NotPublicError):
                await client.get(f"{own.url}/keys")
            monkeypatch.setattr(outbound, "is_public", lambda _: True)
            assert (await client.get(f"http://127.0.0.1:{own.port}/keys")).json()["keys"]


def test_a_tenant_cannot_have_loopback_called(embedded, bank_file):
    embedded.serve("--bank", bank_file, "--frozen")
    new = {"name": "t", "scopes": ["admin"], "tenant": "school"}
    headers = {"Authorization": f"Bearer {embedded.http.post('/v1/keys', json=new).json()['key']}"}
    with closing(httpx.Client(base_url=embedded.url, headers=headers)) as school, Lms() as own:
        hook = {"url": f"{own.url}/hook"}
        assert school.post("/v1/webhooks", json=hook).status_code == 422
        assert school.post("/v1/lti/platforms", json=own.setup).status_code == 422

        by_name = f"http://127.1:{own.port}"  # Only looking it up shows that this is 127.0.0.1.
        register(school, own, keys_url=f"{by_name}/keys", token_url=f"{by_name}/token")
        course = own.course()
        reply = send(own, proof(own, course, course.enrol("Instructor", "T")))
        assert "not a public address" in reply.text
        school.post("/v1/webhooks", json={"url": f"{by_name}/hook", "backfill": True})
        embedded.http.headers.update(headers)
        learn(embedded, "ada")
        trouble = eventually(lambda: school.get("/v1/webhooks").json()["webhooks"][0]["trouble"])
        assert "not a public address" in trouble["error"]
