"""What is wrong with each item, in plain words."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ctm_stream.calibration.static.screen import flags_of
from ctm_stream.model.bank import (
    ALL_RIGHT,
    ALL_WRONG,
    FEW_ANSWERS,
    REVERSED,
    UNCALIBRATED,
    WEAK,
    Bank,
    Item,
)
from ctm_stream.psychometrics.dif import Dif
from ctm_stream.psychometrics.item_fit import ItemFit

DIF = "dif"
MISFIT = "misfit"
MISKEYED = "miskeyed"

_REASONS = {
    MISKEYED: "Its key is probably wrong.",
    REVERSED: "Stronger learners get it wrong more often than weaker ones, so its key is probably "
    "wrong.",
    ALL_WRONG: "Nobody got it right. Check its key, and whether it was taught.",
    WEAK: "Strong and weak learners do about equally well on it. Check its key and its wording.",
    DIF: "It works differently between cohorts.",
    "drifted": "Its difficulty has changed. It may have been edited, or its answer may be known.",
    MISFIT: "Its answers do not follow its curve.",
    ALL_RIGHT: "Everyone got it right, so it says little about who knows more.",
    FEW_ANSWERS: "Too few learners have answered it: its curve is mostly a default one.",
    UNCALIBRATED: "It is not calibrated yet. It moves mastery, but says little of growth.",
}
_WORDS = {MISKEYED: "doubtful key", DIF: "DIF", UNCALIBRATED: "not calibrated"}
_RANKS = {flag: rank for rank, flag in enumerate(_REASONS)}


class Finding(NamedTuple):
    flag: str
    reason: str

    @property
    def rank(self) -> int:
        """The most serious is 0."""
        return _RANKS.get(self.flag, len(_RANKS))


def findings(
    bank: Bank, fit: ItemFit, difs: Sequence[Dif], one_sitting: bool, likely_keys: Mapping[str, str]
) -> list[list[Finding]]:
    """For each item: the bank's own flags and those that these responses raise, worst first."""
    found: list[list[Finding]] = [[] for _ in bank.items]
    for each in difs:
        for i in each.flagged.nonzero()[0].tolist():
            found[i].append(Finding(DIF, _dif_reason(each, i)))
    misfit, reverse = fit.misfit, fit.trend.reversed
    for i, item in enumerate(bank.items):
        answers = round(fit.answers[i])
        seen = set(flags_of(answers, fit.rate[i] * answers, fit.trend.correlation[i], reverse[i]))
        # A few answers here say nothing against an item that was calibrated on others; and with
        # learning, a learner's earlier answers may be too few to tell a weak item.
        seen -= {*seen} if FEW_ANSWERS in seen else set() if one_sitting else {WEAK}
        flags = {*item.flags, *seen}
        flags -= {UNCALIBRATED, ALL_RIGHT, ALL_WRONG} if FEW_ANSWERS in flags else set()
        found[i] += [Finding(flag, reason_for(flag, item)) for flag in sorted(flags)]
        if (key := likely_keys.get(item.id)) is not None:
            why = f" The likely key is “{key}”: the stronger the learner, the more they choose it."
            why += " Correct the key and score again; in a running service, use ctm-stream regrade."
            found[i].append(Finding(MISKEYED, _REASONS[MISKEYED] + why))
        if misfit[i] and REVERSED not in flags:
            gap = f" They are typically {fit.rmsd[i] * 100:.0f} percentage points away from it."
            found[i].append(Finding(MISFIT, _REASONS[MISFIT] + gap))
    return [sorted(each, key=lambda finding: finding.rank) for each in found]


def words_for(flag: str) -> str:
    """A flag's label on a page."""
    return _WORDS.get(flag, flag.replace("_", " "))


def reason_for(flag: str, item: Item) -> str:
    reason = _REASONS.get(flag, "The bank gives it this flag.")
    if flag == REVERSED and REVERSED in item.flags:
        return reason + " Its answers do not count toward mastery."
    if flag == REVERSED:
        return reason + " This bank still counts it: fix the key, or calibrate again."
    return reason


def _dif_reason(found: Dif, i: int) -> str:
    gap = f"by about {found.gap[i] * 100:.0f} percentage points"
    if abs(found.delta[i]) < 1:
        return (
            f"It separates strong from weak learners differently in “{found.cohort}” and in "
            f"“{found.reference}”, {gap}."
        )
    same, way = "At the same mastery", "harder" if found.delta[i] < 0 else "easier"
    return f"{same}, “{found.cohort}” finds it {way} than “{found.reference}” does, {gap}."
