"""The two commands."""

from typing import get_args

import polars as pl
import pytest
from typer.testing import CliRunner

from ctm_services.cli import adaptive, app
from ctm_stream.adaptive.policy import Method
from ctm_stream.errors import InputError


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_a_simulation_reports_what_its_files_hold(bank_file, tmp_path):
    (policy := tmp_path / "policy.json").write_text('{"randomesque": 3, "length": 5}', "utf-8-sig")
    options = "--learners", 200, "--length", 12, "--max-rate", 0.4, "--decide", "--policy", policy
    output = run("simulate-tests", bank_file, "--out", tmp_path, *options)
    tests, exposure, levels = (
        pl.read_csv(tmp_path / f"{name}.csv") for name in ("tests", "exposure", "levels")
    )
    error = tests["estimate"] - tests["truth"]
    assert f"{error.mean():+.3f}" in output
    assert f"{(error**2).mean() ** 0.5:.3f}" in output
    assert levels["bias"].mean() == pytest.approx(error.mean(), abs=1e-5)
    assert (len(tests), tests["length"].max()) == (200, 12)
    assert exposure["tests"].sum() == tests["length"].sum()
    assert exposure["rate"].max() <= 0.405
    assert "3 skills were taken as one" in output
    assert (tmp_path / "plots.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("rate", "is_capped"), [(0.05, True), (1, False)])
def test_a_bank_too_small_for_its_cap_is_pointed_out(bank_file, tmp_path, rate, is_capped):
    options = "--learners", 50, "--length", 10, "--max-rate", rate
    output = run("simulate-tests", bank_file, "--out", tmp_path, *options)
    assert ("length / max_rate" in output) == is_capped


def test_a_simulation_with_nothing_to_give_still_reports(bank_file, tmp_path):
    (policy := tmp_path / "policy.json").write_text('{"only": []}')
    options = "--learners", 1, "--policy", policy
    assert "exhausted 100%" in run("simulate-tests", bank_file, "--out", tmp_path, *options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--skill", "geometry"], "geometry"),
        (["--level", 2], "from 0 to 1"),
        (["--max-rate", 20], "max_rate"),
        (["--slips", 1, "--guesses", 1], "not both"),
    ],
)
def test_a_bad_option_names_its_fault(bank_file, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        run("simulate-tests", bank_file, "--out", tmp_path, *options)


def test_the_command_offers_every_method():
    assert get_args(adaptive.Method) == get_args(Method)


def test_the_paper_is_reproduced_with_three_plots(tmp_path):
    output = run("step-sizes", "--out", tmp_path, "--learners", 100)
    assert min(output.count("0.536"), output.count("0.634")) >= 2
    assert len([*tmp_path.glob("*.png")]) == 3
