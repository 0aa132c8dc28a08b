"""Mastery of skills from learners' responses. Start with `Tracker`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ctm_stream.adaptive.policy import Policy, Start
    from ctm_stream.adaptive.simulate import simulate_tests
    from ctm_stream.adaptive.tester import Tester
    from ctm_stream.errors import InputError
    from ctm_stream.formats.bank_file import load_bank, save_bank
    from ctm_stream.formats.curriculum_file import read_curriculum
    from ctm_stream.formats.response_files import read_responses
    from ctm_stream.library import calibrate
    from ctm_stream.model.bank import Bank, Item
    from ctm_stream.model.curriculum import Curriculum, Skill
    from ctm_stream.model.rules import Rules
    from ctm_stream.notebook import plot
    from ctm_stream.scoring.offline import score_responses
    from ctm_stream.tracker import Tracker

__all__ = [
    "Bank",
    "Curriculum",
    "InputError",
    "Item",
    "Policy",
    "Rules",
    "Skill",
    "Start",
    "Tester",
    "Tracker",
    "calibrate",
    "load_bank",
    "plot",
    "read_curriculum",
    "read_responses",
    "save_bank",
    "score_responses",
    "simulate_tests",
]

_MODULES = {
    "Bank": "model.bank",
    "Curriculum": "model.curriculum",
    "InputError": "errors",
    "Item": "model.bank",
    "Policy": "adaptive.policy",
    "Rules": "model.rules",
    "Skill": "model.curriculum",
    "Start": "adaptive.policy",
    "Tester": "adaptive.tester",
    "Tracker": "tracker",
    "calibrate": "library",
    "load_bank": "formats.bank_file",
    "plot": "notebook",
    "read_curriculum": "formats.curriculum_file",
    "read_responses": "formats.response_files",
    "save_bank": "formats.bank_file",
    "score_responses": "scoring.offline",
    "simulate_tests": "adaptive.simulate",
}


def __getattr__(name: str) -> Any:
    """Names load on first use, so that the command line starts without numba."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
