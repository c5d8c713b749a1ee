"""Says in plain words which field of a request is wrong, where msgspec speaks of types and paths."""

import re

_WORDINGS = (
    (r"Expected `str` of length <= (\d+)", "{field} is too long. It can have {0} characters at most."),
    (r"Expected `str` of length >= 1", "{field} is empty."),
    (r"Expected `array` of length <= (\d+)", "{field} can list {0} at most."),
    (r"Expected `(?:int|float)` <= (\S+)", "{field} can be {0} at most."),
    (r"Expected `(?:int|float)` >= (\S+)", "{field} must be {0} or more."),
    (r"Expected `int(?: \| null)?`, got `\w+`", "{field} must be a whole number."),
    (r"Expected `bool(?: \| null)?`, got `\w+`", "{field} must be true or false."),
    (r"Expected `str(?: \| null)?`, got `\w+`", "{field} must be text."),
    (r"Invalid enum value (.+)", "{field} cannot be {0}."),
    (r"Invalid RFC3339 encoded date", "{field} must be a date such as 2026-03-01."),
    (r"Object missing required field `(.+)`", "The field '{0}' is missing{within}."),
    (r"Object contains unknown field `(.+)`", "There is no field '{0}'{within}."),
)


def in_plain_words(error: Exception) -> str:
    problem, _, path = str(error).partition(" - at `$.")
    name = path.removesuffix("`")
    for pattern, wording in _WORDINGS:
        if found := re.fullmatch(pattern, problem):
            within = f" in '{name}'" if name else ""
            return wording.format(*found.groups(), field=f"The field '{name}'", within=within)
    return f"The request cannot be read: {error}"
