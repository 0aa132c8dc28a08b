"""Fetches Apache Kafka's jars with Maven, once, into the user's cache folder."""

import hashlib
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from deploy.local.server import NotInstalledError, program

_POM = Path(__file__).with_name("pom.xml")


def kafka_jars() -> Path:
    """The folder of the jars that pom.xml names."""
    cache = user_cache_path("ctm-stream", ensure_exists=True)
    jars = cache / f"kafka-{hashlib.sha256(_POM.read_bytes()).hexdigest()[:12]}"
    with FileLock(cache / "kafka.lock"):
        if not jars.exists():
            maven = program("mvn", "Install Maven (apt-get install maven; brew install maven).")
            transaction = cache / "kafka-transaction"
            shutil.rmtree(transaction, ignore_errors=True)
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
            run = subprocess.run(
                [maven, "-q", "-B", "-f", _POM, *goal, f"-DoutputDirectory={transaction}"],
                capture_output=True,
                text=True,
            )
            if run.returncode:
                said = (run.stdout + run.stderr)[:2000]
                raise NotInstalledError(f"Maven could not fetch Kafka:\n{said}")
            transaction.rename(jars)
    return jars
