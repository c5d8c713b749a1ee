"""Tells a password that is one plain word from the rest of a sentence about a password."""

import re

from cleanstretch.model.policy.privacy import PASSWORD_NAMES

_PASSWORD = re.compile(rf"(?i:{PASSWORD_NAMES})$")
_OWNED = re.compile(r"(?i:(?:\b(?:my|our|your|his|her|their|the)|\w's|\A|\n)(?: [\w-]{1,20}+){0,2}) ?\Z")
_STATED = re.compile(r".*\b(?:is|is now|(?:set|reset|changed|updated) to)[ :*]+")
_CLAUSE_END = re.compile(
    r"[.,;!)*\"']*+(?:[ \t]*+(?:\r?\n|\\n|\Z)|(?<=[.,;!)]) | (?:and|but|so|thanks|please|-) )"
)
_STATES = re.compile(
    r"\w*(?:ed|ing|[ai]ble|less|ous|ive|ful|[ae]nt|[ao]ry|[nic]al|where|self)"
    r"|(?:un|in)?(?:correct|valid|secure|safe|known|set|complete|clear|sure|right|usual|true|done)"
    r"|wrong|weak|weaker|strong|stronger|short|shorter|long|longer|good|great|best|better|worse|fine|okay|easy|hard|simple"
    r"|complex|empty|blank|null|false|void|reset|lost|stolen|broken|forgotten|hidden|shown|given|taken|written|chosen"
    r"|kept|held|read|ready|back|here|there|below|above|same|similar|private|public|secret|default|unique|random|fresh"
    r"|stale|dead|stuck|down|over|overdue|underway|plain|plaintext|cleartext|numeric|alphanumeric|lowercase|uppercase"
    r"|common|enough|none|someone|anyone|everyone|gone|mine|yours|ours|theirs|this|that|what|which|also|still|just|only|never|always|again|either|instead"
    r"|live|open|next|last|first|obsolete|junk|garbage|rubbish|likely|today|tomorrow|fake|real|later|soon"
)


def states_a_password(text: str, before: str, name: str, name_end: int, value: tuple[int, int]) -> bool:
    """True of "my password is swordfish", and not of "my password is wrong" or "the password is on its way"."""
    start, end = value
    word = text[start:end].rstrip("!").lower()
    return bool(
        len(word) >= 4
        and word.isalpha()
        and _CLAUSE_END.match(text, end)
        and _PASSWORD.search(name)
        and _STATED.fullmatch(text, name_end, start)
        and _OWNED.search(before)
        and not _STATES.fullmatch(word)
    )
