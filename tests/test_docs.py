"""The manual's examples run, and its links and settings are real."""

import re
from pathlib import Path

import pytest

from ctm_services.settings import Settings
from tests.support.data import lesson, write_csv

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/library.md", "docs/events.md", "docs/files.md", "docs/psychometrics.md"],
)
def test_python_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_csv(lesson(10, 30), tmp_path / "responses.csv")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})
        assert "0." in capsys.readouterr().out


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_links_lead_somewhere():
    broken = [
        (page.name, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)", page.read_text())
        if not leads_somewhere(page, link)
    ]
    assert not broken


def test_every_setting_is_listed():
    listed = set(re.findall(r"CTM_([A-Z_]+)", (ROOT / "docs/running.md").read_text()))
    assert listed == {name.upper() for name in Settings.model_fields}
