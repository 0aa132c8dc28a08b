"""The product as a user installs it: in a clean environment, away from the checkout."""

import csv
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = {"ctm_stream": "ctm_stream", "services": "ctm_services"}
IMPORT_EVERYTHING = """
import importlib, pkgutil, sys
for name in ("ctm_stream", "ctm_services"):
    package = importlib.import_module(name)
    assert package.__file__.startswith(sys.prefix), package.__file__
    for module in pkgutil.walk_packages(package.__path__, name + "."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
"""


def run(*command, cwd):
    clean = {
        k: v for k, v in os.environ.items() if not k.startswith(("CTM_", "PYTHONPATH", "GIT_"))
    }
    done = subprocess.run(command, cwd=cwd, env=clean, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the work tree as it is now, without ignored files."""
    if not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    copy = tmp_path_factory.mktemp("repository")
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "Copy"]):
        run(*git, *step, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built from the source distribution, so that is tested too."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, repository, cwd=folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_both_packages_whole_and_nothing_else(wheel, repository):
    expected = {
        package + name.removeprefix(folder)
        for folder, package in PACKAGES.items()
        for name in run("git", "ls-files", folder, cwd=repository).splitlines()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Of an environment that begins empty. The second install finds its dependencies there."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", "--without-pip", folder, cwd=folder)
    return folder / "bin"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_scores_a_file_and_runs_the_demo(origin, wheel, repository, programs, tmp_path):
    source = wheel if origin == "wheel" else f"git+{repository.as_uri()}"
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    run(*pip, "uninstall", "--yes", "ctm-stream", cwd=tmp_path)
    assert not (programs / "ctm-stream").exists()
    run(*pip, "install", "--no-compile", "-c", repository / "constraints.txt", source, cwd=tmp_path)
    run(programs / "python", "-c", IMPORT_EVERYTHING, cwd=tmp_path)

    answers = [f"l{who},q{what},{int(who > 5 * what)}\n" for who in range(30) for what in range(6)]
    (tmp_path / "answers.csv").write_text("learner,item,score\n" + "".join(answers))
    run(programs / "ctm-stream", "score", "answers.csv", "--out", "out", cwd=tmp_path)
    rows = csv.DictReader((tmp_path / "out" / "mastery.csv").read_text().splitlines())
    mastery = {row["learner"]: float(row["mastery"]) for row in rows}
    assert len(mastery) == 30
    assert mastery["l0"] < mastery["l15"] < mastery["l29"]

    said = run(programs / "ctm-stream", "demo", "--seconds", "10", "--port", "0", cwd=tmp_path)
    assert "http://127.0.0.1:" in said
