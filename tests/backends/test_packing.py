import hiredis
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.backends.redis.client import _Packer


@given(st.lists(st.binary() | st.text() | st.integers() | st.floats(allow_nan=False)))
def test_commands_are_packed_as_hiredis_packs_them(arguments):
    expected = hiredis.pack_command(("SCRIPT", "LOAD", *arguments))
    assert _Packer().pack("SCRIPT LOAD", *arguments) == [expected]
