"""The figures in a text: amounts, percentages and counts, as people write them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cleanstretch_detectors.languages import words

_NUMBER = r"\d{1,3}(?:[ \u00a0\u202f']\d{3}){1,5}(?!\d)(?:[.,]\d{1,8})?|\d{1,18}(?:[.,]\d{1,8}){0,6}"
_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|INR|CNY"
_SCALES = {"k": 3, "thousand": 3, "m": 6, "million": 6, "b": 9, "bn": 9, "billion": 9}
_FIGURE = re.compile(
    r"(?=[\d$€£¥₹A-Z])"  # Most positions fail here, at once.
    rf"(?:(?P<sign>[$€£¥₹]|\b(?:{_CODES})) ?|(?<![\w#/:.,+-]))(?P<number>{_NUMBER})"
    r"(?P<scale>(?:[kKmMB]|bn)\b| (?:thousand|million|billion)\b)?"
    rf"(?: ?(?P<percent>%|per ?cent\b)| ?(?P<unit>[€£]|(?:{_CODES}|dollars?|euros?|pounds?)\b))?"
)
_ANY_NUMBER = re.compile(rf"({_NUMBER})(?: ?(thousand|million|billion|bn|[kmb])\b)?", re.IGNORECASE)
_DIGITS = re.compile(r"\d{1,18}(?:\.\d{1,8})?")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?")
_CONTINENTAL = re.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d{1,2})?")
_GLUED = re.compile(r"\w|[-/:\u2013]\w")
_WORD = re.compile(r"[a-z]+|~")
_TIME = words.MONTHS | words.words(
    "second seconds minute minutes hour hours day days business working week weeks month months year years am pm"
)
_LABELS = words.MONTHS | words.words("number no id ending code version step option line room gate error")
_HEDGES = words.words("about around roughly approximately approx nearly almost over under than some ~")
_COUNTED_BY_EYE = 12
"""Smaller whole numbers are mostly counted, or number a list."""


class Figure(NamedTuple):
    text: str
    """Exactly as written."""
    readings: tuple[float, ...]
    """More than one where the separators are ambiguous: 1.250 is 1.25 or 1250."""
    place: int
    """The power of ten that it may have been rounded to: -2 for 3.50, 5 for 1.2 million."""
    is_percentage: bool


def _readings(number: str) -> tuple[list[float], int]:
    """Its possible values, and how many decimals it shows."""
    if len(number) <= 18 and number.isdecimal():
        return [float(number)], 0
    number = "".join(number.replace("'", "").split())
    found: list[str] = []
    if _DIGITS.fullmatch(number) or _GROUPED.fullmatch(number):
        found.append(number.replace(",", ""))
    if not number.isdecimal() and _CONTINENTAL.fullmatch(number):
        found.append(number.replace(".", "").replace(",", "."))
    return list(map(float, found)), len(found[0].partition(".")[2]) if found else 0


def stated_figures(text: str) -> Iterator[Figure]:
    """Those that a reader would take as fact. Dates, times, durations and identifiers are left out."""
    for match in _FIGURE.finditer(text):
        number = match["number"]
        readings, decimals = _readings(number)
        before = _WORD.findall(text[max(match.start() - 16, 0) : match.start()].lower())[-2:]
        is_marked = match["sign"] or match["percent"] or match["unit"]
        if not readings or not (is_marked or _is_quantity(match, readings[0], before)):
            continue
        scale = _SCALES.get((match["scale"] or "").strip().lower(), 0)
        place = scale - decimals
        if not decimals and not _HEDGES.isdisjoint(before):
            digits = str(int(readings[0]))
            place += len(digits) - len(digits.rstrip("0"))
        yield Figure(match[0], tuple(value * 10**scale for value in readings), place, bool(match["percent"]))


def _is_quantity(match: re.Match[str], value: float, before: list[str]) -> bool:
    number, after = match["number"], match.string[match.end() : match.end() + 12]
    if _GLUED.match(after) or not _TIME.isdisjoint(_WORD.findall(after.lower())[:1]) or " " in number:
        return False
    if not _LABELS.isdisjoint(before) or (len(match["scale"] or "") == 1 and match["scale"] in "Km"):
        return False
    if not number.isdecimal() or match["scale"]:
        return True
    return value > _COUNTED_BY_EYE and not 1900 <= value <= 2100 and len(number) < 7 and number[0] != "0"


def numbers_in(text: str) -> Iterator[float]:
    """Every value that some digits in a source could stand for."""
    digits = _DIGITS.findall(text)
    yield from map(float, digits)
    for number, scale in _ANY_NUMBER.findall(text) if digits else ():
        if scale or not number.isdecimal():
            for value in _readings(number)[0]:
                yield value
                yield value * 10 ** _SCALES.get(scale.lower(), 0)
