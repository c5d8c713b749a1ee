"""Reads the value that follows a secret's name, and tells it from code and placeholders that stand for one."""

import re
from typing import NamedTuple

PEEK = 256
"""A value is judged on this much of it, so that text with many names and no value stays cheap."""

_PREFIX = r"(?:[bruBRUNEf@$]{1,2}(?=\\*[\"']))?"
_WRAPPER = (
    r"(?:(?:new )?(?:\w{1,20}\.){0,3}(?i:sha\d*|md5|crypt|password|\w{0,20}hash\w{0,20}|secret(?:str|bytes)?|some"
    r"|b64encode|encoder\.encode|str(?:ing)?|bytes)\((?=b?\\*[\"']))?"
)
_WORD_END = (
    r"[;&,|](?:[\s;&|\"']|\\|\Z|[\w.\[\]-]{1,40}+(?: \w{1,20}){0,2}[=:])|[;|][a-z./-]{2,40}+(?:\s|\Z)"
    r"|</|<br|\$\(|%26|&quot;|&lt;/"
)
"""Where the next field or command begins. Elsewhere these characters are a part of the value."""
# A quoted value that was cut short ends with its line.
_VALUE = re.compile(
    rf"{_WRAPPER}{_PREFIX}(?:"
    r"""(?P<escape>\\++["'])(?P<escaped>(?:(?!(?P=escape)).)*+)"""
    r'''|"""(?P<long>[^"]++)|"(?P<double>(?:[^"\\\n]|\\.)*+)'''
    r"""|'(?P<single>(?:[^'\\\n]|\\.|''(?=\w))*+)|`(?P<ticked>[^`\s]++)(?=`)"""
    r"|(?:[“\u2018«「]|&quot;|%22)(?P<typeset>(?:(?!&quot;|%22)[^\n”\u2019»」])*+)"
    r"|\$\$(?P<dollars>[^$\s]++)(?=\$\$)|\{(?P<braced>[^{}\n\"':]*+)\}(?=;)"
    r"|(?P<bare>(?:[^\s\"'`\\;&,|<$%\x1b。\uff0c]++|'(?=\w)(?<=\w')|\\(?![nrt\"'\\\s]|u003|\Z)"
    rf"|(?!{_WORD_END})[;&,|<$%])++))"
)
_OPENER_OF = {")": "(", "]": "[", "}": "{", ">": "<"}

_PLACEHOLDER = re.compile(
    r"\$\{.*|.*\$\(.*|\{\{.*|<%.*|#\{.*|\{[A-Za-z_.\[\]'\"]*(?:[0-9]\]?)?\}|<[A-Za-z _-]+>?|\[[A-Za-z _-]*\]"
    r"|%|(?:%[sdrv]\W?)+|%\(\w+\)s|%[A-Z_]+%|[$?:@]p?[0-9]{0,2}|[*•#.…=>|+-]+|[xX]{3,}|[({\[]+"
    r"|\$(?:env:)?(?:[A-Z]+|[A-Z0-9]+(?:_[A-Z0-9]+)+|[a-z]+(?:_[a-z]+)+|[a-z]{1,3}|pass|secret|[a-zA-Z]*(?i:password|key|token))"
    r"|\$_?\w+(?:\[|->).*"
)
_NO_VALUE = re.compile(
    r"(?i:null|none|nil|undefined|true|false|yes|no|n/a|bearer|basic|await|return|raise|new|lambda|not|str|string|int|bytes|bool"
    r"|boolean|any|text|secretstr|(?:var)?char(?:\(.*)?)|[:@][a-z_]+|[:@][a-zA-Z]*(?:Password|Key|Token)|![A-Za-z]+"
)
_NAME = r"(?:[A-Za-z_]++|(?<=sha)[0-9]{1,3}|(?<=md)5|(?<=b|e)64|(?<=utf)8)++"
_CODE = re.compile(
    rf"(?:self|this|cls|args|opts|options|config|conf|cfg|settings|os|process|env|req|request|var|secrets)\.{_NAME}.*"
    rf"|{_NAME}(?:\.{_NAME})*+(?:[(\[](?:[A-Za-z_.=*,(\[]*+|-?[0-9]{{1,2}})(?:[)\]]++(?:[.\[(].*)?)?)"
    rf"|{_NAME}(?:\.{_NAME})*\.\w*(?i:pass|pw|secret|key|token)[a-zA-Z_]*|[(\[{{](?:{_NAME})?"
    r"|\(?[a-z_]\w*+(?:\.[a-z_]\w*+)++\(.*|[a-z_]++\([a-z]++_\w*+"
)


class Value(NamedTuple):
    start: int
    end: int
    quote: str
    """Empty for a bare word."""


def value_at(text: str, position: int, *, whole: bool = False) -> Value | None:
    """None if nothing stands there, or only something that stands for a value. See `PEEK` for `whole`."""
    found = _VALUE.match(text, position, len(text) if whole else position + PEEK)
    if not found:
        return None
    kind = found.lastgroup or ""
    start, end = found.span(kind)
    if kind != "bare":
        if start == end or _closes_a_string(text, start) or _PLACEHOLDER.fullmatch(found[kind][:PEEK]):
            return None
        return Value(start, end, text[start - 1])
    if _CODE.fullmatch(found[kind][:PEEK]):
        return None
    word = _trimmed(found[kind], emphasised=text[start - 1 : start] == "*")
    head = word[:PEEK]
    if not word or _PLACEHOLDER.fullmatch(head) or _NO_VALUE.fullmatch(head) or _CODE.fullmatch(head):
        return None
    return Value(start, start + len(word), "")


def in_full(text: str, position: int, peeked: Value) -> Value:
    cut = peeked.end >= position + PEEK // 2
    return (cut and value_at(text, position, whole=True)) or peeked


def _trimmed(word: str, *, emphasised: bool) -> str:
    """The value without a final full stop, or the closing of brackets and emphasis that opened before it."""
    unopened = {closer: word.count(closer) - word.count(opener) for closer, opener in _OPENER_OF.items()}
    end = len(word)
    while end:
        last = word[end - 1]
        if unopened.get(last, 0) > 0:
            unopened[last] -= 1
        elif not (last in ".:" or (emphasised and last == "*")):
            break
        end -= 1
    return word[:end]


def _closes_a_string(text: str, start: int) -> bool:
    """Whether the quote ends a string, as the second does in `grep "password=" *.py` and `input("Password: ")`."""
    if text[start].isspace():
        return True
    if text[start] not in ")],;+.}|>%":
        return False
    line = text[max(0, start - PEEK) : start - 1].rpartition("\n")[2]
    return line.count(text[start - 1]) % 2 == 1
