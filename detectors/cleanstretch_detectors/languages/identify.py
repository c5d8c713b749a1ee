"""Which language a message is in, by its script and its commonest words."""

import re

from cleanstretch_detectors.languages.language import Language, codes, language, signature

_SAMPLE_CHARACTERS = 1_500
_NOT_PROSE = re.compile(r"```.*?```|`[^`\n]*`|\"[^\"\n]*\"|“[^“”\n]*”|(?<!\S)\S*[\d@_/=#]\S*", re.DOTALL)
_WORD = re.compile(r"[^\W\d_]+")
_ONLY_LETTERS = bytes(code if code < 128 and chr(code).isalpha() else ord(" ") for code in range(256))
_SCRIPTS = {
    "ja": re.compile("[\u3040-\u30fa]"),
    "ko": re.compile("[가-힣]"),
    "zh": re.compile("[\u3400-\u9fff]"),
    "hi": re.compile("[\u0900-\u097f]"),
}
_LATIN = re.compile("[a-zA-Z]+")
_MOST, _PREFERENCE = 0.5, 0.3
_BY_ENDING = frozenset({"past", "deed", "happened", "modal", "plan", "yet"})
"""An ending alone gives these, and any name may have it."""
_UNREAD = "other"
"""The file of common words in languages that are not read, and that could pass for one that is."""


def identify(text: str, asked: str = "") -> Language | None:
    """None for a language that is not read. A text too short to tell is taken to be in the language of `asked`."""
    sample = text[:_SAMPLE_CHARACTERS]
    if sample.isascii():
        words = sample.lower().encode().translate(_ONLY_LETTERS).decode().split()
        plain = signature("en")[0].intersection(words)
        if len(plain) > 2 and sum(map(plain.__contains__, words)) * 3 > len(words):
            return language("en")
    elif code := _by_script(sample):
        is_terse_japanese = code == "zh" and len(text) < 12 and _by_script(asked[:_SAMPLE_CHARACTERS]) == "ja"
        return language("ja" if is_terse_japanese else code)
    return _by_words(sample, asked)


def _by_words(sample: str, asked: str) -> Language | None:
    written = _WORD.findall(_NOT_PROSE.sub(" ", sample))
    if not written:
        return language("en")
    words = [word.lower() for word in written]
    # Names, which any language may hold, have capitals.
    prose = [word.lower() for at, word in enumerate(written) if word.islower() or not at]
    letters = {letter for word in prose for letter in word if letter.isalpha() and not letter.isascii()}
    scores = {code: _score(code, words, letters) for code in codes()}
    best, second, *_ = sorted(scores, key=lambda code: -scores[code])
    if scores[best] >= max(2, len(prose) / 6) and scores[best] > scores[second] + (len(words) < 8):
        return None if best == _UNREAD else language(best)
    spoken_to = identify(asked) if asked else None
    likely = spoken_to.code if spoken_to else "" if asked else "en"
    if scores[_UNREAD] > max(scores.get(likely, 0), 1) and scores[_UNREAD] == scores[best]:
        return None
    # Too few common words: go by all the words that each file knows, and prefer the user's language.
    spelled = [code for code in codes() if code != _UNREAD and letters <= set(signature(code)[1])]
    if likely in spelled and scores[likely] == scores[best] and _known(likely, prose) >= _MOST:
        return language(likely)
    near = [code for code in spelled if scores[code] >= scores[best] - 1]
    shares = {code: _known(code, prose) + _PREFERENCE * (code == likely) for code in near}
    code = max(shares, key=lambda code: (shares[code], scores[code], code == "en"), default="")
    is_enough = code and (
        shares[code] >= _MOST or scores[code] >= max(2, len(prose) / 4) or (asked and code == likely)
    )
    return language(code) if is_enough else None


def _by_script(sample: str) -> str:
    for code, script in _SCRIPTS.items():
        if (count := len(script.findall(sample))) and count * 2 >= len(_LATIN.findall(sample)):
            return code
    return ""


def _score(code: str, words: list[str], letters: set[str]) -> int:
    common, own_letters = signature(code)
    foreign = 0 if code == _UNREAD else len(letters.difference(own_letters))
    return sum(map(common.__contains__, words)) - 2 * foreign


def _known(code: str, words: list[str]) -> float:
    """The share of the words that a file has. One that it also knows as a past tense counts for more."""
    found = [tags for word in words if not (tags := language(code).word(word).tags) <= _BY_ENDING]
    return sum(
        bool(tags) + (any(":" in tag for tag in tags) and not tags.isdisjoint({"past", "deed"}))
        for tags in found
    ) / len(words)
