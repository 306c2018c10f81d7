"""The parser of auction condition grades."""

import re

from leafsim.vehicles.text import normalize_key

CONDITION_GRADES = (1, 2, 3, 4, 5)  # 1 is best, as at UK auctions
_REVERSED_GRADE_CURRENCIES = ("USD", "CAD")  # at North American auctions, 5 is best
_GRADES_BY_LABEL = {
    "a": 1, "b": 2, "c": 3, "d": 4, "e": 5,
    "excellent": 1, "clean": 2, "good": 2, "average": 3, "fair": 3, "below": 4, "belowaverage": 4, "poor": 5,
    "u": 5, "unclassified": 5,
}  # fmt: skip


def parse_condition_grade(text: str, currency: str) -> int | None:
    """Return the grade that `text` states, on the scale of CONDITION_GRADES, or None if it is not recognized."""
    grade_text = re.sub(r"^(?:nama|grade|\s)+", "", text.lower()).strip()
    if not re.fullmatch(r"[1-5](?:\.\d)?", grade_text):
        return _GRADES_BY_LABEL.get(normalize_key(grade_text))
    number = round(float(grade_text))
    grade = len(CONDITION_GRADES) + 1 - number if currency in _REVERSED_GRADE_CURRENCIES else number
    return grade if grade in CONDITION_GRADES else None
