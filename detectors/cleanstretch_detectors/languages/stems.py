"""English words without their endings. Tools, fields and states are named in English, whatever the reply's language."""

import re
from functools import lru_cache

_IRREGULAR = {
    form: base
    for base, *forms in (
        parts.split("/")
        for parts in [
            "begin/began/begun",
            "bind/bound",
            "break/broke/broken",
            "bring/brought",
            "build/built",
            "buy/bought",
            "choose/chose/chosen",
            "do/did/done",
            "draw/drew/drawn",
            "feed/fed",
            "freeze/froze/frozen",
            "get/got/gotten",
            "give/gave/given",
            "go/went/gone",
            "find/found",
            "forget/forgot/forgotten",
            "hear/heard",
            "leave/left",
            "mean/meant",
            "see/saw/seen",
            "understand/understood",
            "hide/hid/hidden",
            "hold/held",
            "keep/kept",
            "lend/lent",
            "light/lit",
            "make/made",
            "pay/paid",
            "ring/rang/rung",
            "run/ran",
            "sell/sold",
            "send/sent",
            "shrink/shrank/shrunk",
            "spend/spent",
            "spin/spun",
            "take/took/taken",
            "tear/tore/torn",
            "tell/told",
            "throw/threw/thrown",
            "wake/woke/woken",
            "write/wrote/written",
            "subscribe/subscription",
            "prescribe/prescription",
            "submit/submission",
            "suspend/suspension",
            "extend/extension",
            "revoke/revocation",
            "register/registration",
            "resolve/resolution",
            "close/closure",
            "erase/erasure",
            "deliver/delivery",
        ]
    )
    for form in forms
}
_PREFIXED = re.compile(r"(re|un|over|under|with|pre|up)(.{3,})")
_ENDINGS = [
    (re.compile(f"(?<=..)(?:{ending})$"), replacement)
    for ending, replacement in (
        ("ie[sd]", "y"),
        ("(?<![siu])s", ""),
        ("ication", "y"),
        ("(?<=[^e])ed|(?<=.)(?:ing|ment|ion|(?<=[vws])al)", ""),
        ("e", ""),
        ("(?<=.)at", ""),
        ("(?<=.[iy])s", "z"),
        (r"(?<=(\w))\1", ""),
    )
]
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@lru_cache(maxsize=16384)
def stem(word: str) -> str:
    """The same for "cancel", "cancelled" and "cancellation". It need not be a word."""
    if word in _IRREGULAR:
        word = _IRREGULAR[word]
    elif (parts := _PREFIXED.fullmatch(word)) and parts[2] in _IRREGULAR:
        word = parts[1] + _IRREGULAR[parts[2]]
    for ending, replacement in _ENDINGS:
        word = ending.sub(replacement, word, count=1)
    return word


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """The words of a tool's or a field's name, in any casing convention."""
    return tuple(word.lower() for word in _NAME_WORD.findall(name))
