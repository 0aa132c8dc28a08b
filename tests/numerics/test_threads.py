import threading

import pytest

from ctm_stream.numerics.threads import MOST_THREADS, in_threads


@pytest.mark.parametrize("cores", [1, 2, 64])
def test_results_come_in_order_and_few_are_made_ahead(monkeypatch, cores):
    monkeypatch.setattr("os.cpu_count", lambda: cores)
    begun = []

    def work(part):
        begun.append(part)
        return -part

    for part, result in zip(range(50), in_threads(work, range(50)), strict=True):
        assert result == -part
        assert max(begun) <= part + MOST_THREADS


def test_an_error_reaches_the_caller_and_leaves_no_thread(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 4)
    before = {*threading.enumerate()}
    with pytest.raises(ZeroDivisionError):
        list(in_threads(lambda part: 1 / part, range(-5, 20)))
    assert {*threading.enumerate()} <= before
