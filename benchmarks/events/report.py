"""Prints a measured figure beside its target."""

import math


def show(name, value, least=-math.inf, most=math.inf):
    bounds = {"at least": least, "at most": most}
    target = " and ".join(
        f"{words} {bound:g}" for words, bound in bounds.items() if math.isfinite(bound)
    )
    verdict = "" if not target else "met" if least <= value <= most else "MISSED"
    print(f"  {name:62} {value:6.3f}  {target:32} {verdict}".rstrip(), flush=True)
