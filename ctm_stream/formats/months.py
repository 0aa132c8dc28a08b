"""Puts the months of dates in other languages into English, by Unicode's locale data."""

import re
from functools import cache

import polars as pl
from babel import Locale

_LANGUAGES = (
    *("de", "de_AT", "fr", "es", "pt", "it", "nl", "ca", "gl", "eu", "da", "sv", "nb", "fi", "is"),
    *("pl", "cs", "sk", "sl", "hr", "sr", "sr_Latn", "hu", "ro", "bg", "ru", "uk", "el", "tr"),
    *("et", "lv", "lt", "cy", "ga", "he", "ar", "hi", "id", "ms"),
)
_WORD = re.compile(r"[^\W\d_年月日년월일]{3,}")
_FILLER = r"\s(?:del?|à|às|um|kl|klo|г|р|uhr)\.?(?:\s|$)|\sd['’]|\s?(?:星期.|\(.曜日\))"


@cache
def _words(language: str) -> dict[str, str]:
    """Each month's name in English, and nothing for each weekday, by its name in `language`."""
    locale, english = Locale.parse(language), Locale("en").months["format"]["wide"]
    words = {name.lower(): "" for name in locale.days["format"]["wide"].values()}
    for context in locale.months.values():
        for width in "wide", "abbreviated":
            for month, name in context[width].items():
                words |= dict.fromkeys(_WORD.findall(name.lower())[-1:], english[month].lower())
    return words


def in_english(dates: pl.Series) -> pl.Series:
    """`dates` are in lower case. A word stays as it is where languages disagree on its month."""
    plain = dates.str.normalize("NFC").str.replace_all(_FILLER, " ").str.strip_chars()
    found = plain.str.replace(r"\d:\d\d.*", "").str.extract_all(_WORD.pattern).explode()
    words = set(found.drop_nulls().unique()) - {"utc", "gmt"}
    if all(_is_english(word) for word in words):
        return plain
    fitting = [each for each in map(_words, _LANGUAGES) if words <= each.keys()]
    for word in words if fitting else ():
        if len(meanings := {each[word] for each in fitting}) == 1:
            plain = plain.str.replace(rf"\b{word}\b", meanings.pop())
    return plain.str.strip_chars(", ")


def _is_english(word: str) -> bool:
    return any(name.startswith(word) for name in _words("en"))
