"""A running service for a benchmark to call."""

import argparse
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ctm_stream.formats.bank_file import save_bank
from deploy.local import Kafka, Redis
from tests.support.stack import Stack


@contextmanager
def serving(bank, cluster):
    """`ctm-stream serve` with this bank, frozen."""
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        servers = [running.enter_context(kind()) for kind in (Kafka, Redis) if cluster]
        stack = running.enter_context(Stack(folder, *servers, partitions=12))
        save_bank(bank, folder / "bank.json")
        stack.serve("--bank", "bank.json", "--frozen")
        yield stack


def store_options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--others", type=int, default=1_000_000, help="learners in the store")
    parser.add_argument("--cluster", action="store_true", help="on Kafka and Redis")
    return parser.parse_args()
