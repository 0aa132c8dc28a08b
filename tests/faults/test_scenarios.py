"""The harness at its short size. `make faults` runs every scenario at full size."""

import pytest

from faults.control import without_the_fence
from faults.rig import SHORT
from faults.scenarios import SCENARIOS

QUICK = [
    "killed_at_each_step",
    "frozen_before_its_commit",
    "frozen_before_publishing",
    "redis_loses_its_tail",
    "redis_fails_over",
    "redis_cluster",
    "redis_wiped",
    "scored_again",
    "another_partitioner",
    "embedded_service",
]


@pytest.mark.parametrize("name", QUICK)
async def test_no_result_changes(name, kafka, redis_server, tmp_path):
    rig = await SCENARIOS[name].run(tmp_path, SHORT, 1, kafka)
    assert rig.responses >= SHORT.responses


async def test_the_audit_fails_without_the_fence(kafka, redis_server, tmp_path):
    assert "learners" in await without_the_fence(tmp_path, SHORT, 1, kafka)
