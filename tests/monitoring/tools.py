"""The programs that check the deployment files."""

import json
import os
import subprocess
from pathlib import Path

from deploy.local.server import find
from tests.conftest import unavailable

ROOT = Path(__file__).resolve().parents[2]


def tool(name):
    return find(name) or unavailable(f"{name} was not found. Install it, or run `make servers`.")


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compose_config(**variables):
    """docker-compose.yml as Compose resolves it, with only these variables set."""
    docker = find("docker")
    if docker and not subprocess.run([docker, "compose"], capture_output=True).returncode:
        compose = [docker, "compose"]
    else:
        compose = [tool("docker-compose")]
    bare = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    arguments = "--env-file", os.devnull, "config", "--format", "json"
    return json.loads(output(*compose, *arguments, env=bare | variables))
