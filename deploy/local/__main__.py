"""`python -m deploy.local` runs Kafka and Redis until Ctrl-C or SIGTERM."""

import argparse
import contextlib
import signal
import sys
import time
from pathlib import Path

from deploy.local import Kafka, LaunchError, Redis
from deploy.local.jars import kafka_jars


def run(folder: Path | None, brokers: int) -> None:
    print("Starting Kafka and Redis. The first start fetches Kafka.", file=sys.stderr)
    with Redis(folder) as redis, Kafka(folder, brokers=brokers) as kafka:
        print(f"export CTM_KAFKA_BROKERS={kafka.brokers}")
        print(f"export CTM_REDIS_URL={redis.url}", flush=True)
        print("Both are running. Ctrl-C stops them.", file=sys.stderr)
        while redis.nodes[0].running and any(node.running for node in kafka.nodes):
            time.sleep(0.5)
        raise LaunchError("A server stopped by itself. With --data, its server.log is kept.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m deploy.local", description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR", help="keep the servers' data here")
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=1)
    parser.add_argument("--fetch", action="store_true", help="only fetch Kafka")
    arguments = parser.parse_args()
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            if arguments.fetch:
                print(f"Kafka is in {kafka_jars()}")
            else:
                run(arguments.data, arguments.brokers)
    except LaunchError as error:
        raise SystemExit(f"Error: {error}") from None


if __name__ == "__main__":
    main()
