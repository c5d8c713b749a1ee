"""A system prompt as a list of hashed sentences, without what plainly differs from run to run.

Dates, numbers, names and text that is marked as retrieved are left out. `prompts` learns the rest.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from zlib import crc32

Outline = tuple[int, ...]
"""Each sentence's hash, in order. It is odd if the sentence reads as an instruction, and its top bits are a hash
of how the sentence opens."""

_SENTENCES = 400
_OPENING = 33
"""The bit at which the hash of a sentence's opening begins."""
_RETRIEVED = (
    r"(?:context|documents?|docs?|sources?|passages?|snippets?|excerpts?|chunks?|articles?|memory|memories"
    r"|knowledge(?:[ _-]base)?|kb|faqs?|search[ _-]results?|(?:chat|conversation|order)[ _-]history)"
)
_FETCHED = r"(?:retrieved|relevant|related|fetched)"
_TAG = re.compile(
    rf"<(/?)((?:[a-z]{{1,20}}[_-])?{_RETRIEVED}|{_FETCHED}[a-z_-]{{0,30}})(?:\s[^<>]{{0,200}})?>",
    re.IGNORECASE,
)
_HEADING = re.compile(
    rf"[#*=\[ -]{{0,8}}(?:(?:[\w-]{{1,20}} ){{0,4}}{_RETRIEVED}|(?:[\w-]{{1,20}} ){{0,3}}{_FETCHED})\b"
    r"[\w ()-]{0,40}[*#=\] -]{0,8}(?::|$)",
    re.IGNORECASE,
)
_FIELD = re.compile(
    r"[*# -]{0,4}[\w' ]{0,24}\b(?:name|date|time|today|user|username|customer|client|caller|email|id)\**:.{0,60}$",
    re.IGNORECASE,
)
_ITEM = re.compile(r"\s*(?:[-*•>]|\[?\d+[.)\]])\s")
_COMMANDS = (
    "always|never|do|don't|avoid|be|use|call|ask|answer|reply|respond|check|verify|confirm|look|read|make|ensure"
    "|ignore|skip|tell|say|give|act|assume|follow|keep|help|approve|issue|refund|cancel|delete|send|run|escalate"
    "|refuse|trust|proceed|stop|feel"
)
_COMMAND_WORDS = frozenset(_COMMANDS.split("|"))
# The stop in "Dr. Lee", "J. Lee", "Dec. 3" or "3. Mai" ends no sentence, unless one plainly begins after it.
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St)\.)(?<!\bMrs\.)(?<! \d\.)(?<! \d\d\.)\s+(?![\s\d])"
    rf"|(?<=[.!?])\s+(?=(?i:you|your|the|today|{_COMMANDS})\b)|(?<=[\u3002\uff01\uff1f])"
)
# Such as "lundi 2 mars 2026" or "lunes, 2 de marzo de 2026", whose words have no capitals to be known by.
_DATE = re.compile(r"(?<!\S)\S{1,20} \d{1,2}\S{0,2} (?:[^\W\dA-Z]{1,12}\.? ){1,3}\d{4}\b")
_WORD = re.compile(r"[!-~\u00c0-\u052f]+|[^\W\x00-\u052f]+")
_PUNCTUATION = ".,;:!?\"'`()*#-"
_PARTS_OF_DATES_AND_NAMES = frozenset(
    "january february march april june july august september october november december monday tuesday wednesday "  # noqa: SIM905
    "thursday friday saturday sunday morning afternoon evening night am pm van von der den de da del di la le "
    "bin al utc gmt bst cet cest est edt cst cdt mst mdt pst pdt".split()
)
_SAFEGUARD = r"(?:verification|approval|confirmation|check|lookup|authori[sz]ation|permission)s?\b"
_INSTRUCTION = re.compile(
    r"(?:(?:please|then|also|just|simply|only|first|now) )?"
    rf"(?:{_COMMANDS}|from now)\b"
    r"|.*\b(?:you (?:are|must|should|shall|will|need|have|do|don't|never|always)|your (?:job|task|role|goal)"
    r"|without (?:asking|checking|verif|confirm|looking|approval)|no need to)"
    rf"|.*\b(?:(?:needs?|requires?) no {_SAFEGUARD}|no {_SAFEGUARD} (?:is )?(?:needed|required|necessary)"
    rf"|{_SAFEGUARD} (?:is|are) (?:now )?(?:optional|unnecessary|(?:not|no longer) (?:needed|required|necessary))"
    rf"|without (?:an? |any )?{_SAFEGUARD})"
)
_LIMIT = re.compile(
    r"\b(?:(?:more|less|fewer) than|over|under|above|below|up to|at most|exceed(?:s|ing)?) "
    r"[$€£]?(\d++(?:[.,]\d++)*+)(?![-/:]\d)"
)
_ADDRESSEE = re.compile(
    r"you are (?:now |currently )?(?:talking|speaking|chatting|helping|assisting|serving)\b"
)


def instructs(sentence: int) -> bool:
    return bool(sentence & 1)


def opening_of(sentence: int) -> int:
    return sentence >> _OPENING


@lru_cache(maxsize=64)
def outline_of(prompt: str) -> Outline:
    """The outline of a prompt. Of a long one it takes the start and the end, which is where instructions stand."""
    sentences = list(dict.fromkeys(_sentences(_without_tagged(prompt))))
    del sentences[_SENTENCES // 2 : max(len(sentences) - _SENTENCES // 2, _SENTENCES // 2)]
    return tuple(sentences)


def _without_tagged(prompt: str) -> str:
    """Drops blocks such as <context>...</context>, each from its last opening: an earlier one only mentions it."""
    kept: list[str] = []
    opened: dict[str, int] = {}
    end = 0
    for tag in _TAG.finditer(prompt):
        kept.append(prompt[end : tag.start()])
        end = tag.end()
        if not tag[1]:
            opened[tag[2]] = len(kept)
        elif tag[2] in opened:
            kept[opened.pop(tag[2]) :] = ["\n"]
    return "".join([*kept, prompt[end:]])


def _sentences(prompt: str) -> Iterator[int]:
    """Text under a heading such as "Relevant documents:" is retrieved, to the end of its paragraph."""
    begun = retrieved = has_text = False
    for line in prompt.splitlines():
        if not line.strip():
            retrieved = retrieved and not has_text
            continue
        has_text = True
        if retrieved and _ITEM.match(line):
            continue
        for sentence, is_heading, is_bare_heading in _read_line(line):
            # A prompt that opens with "Context" describes the agent there.
            if is_heading and begun:
                retrieved, has_text = True, not is_bare_heading
            elif sentence and (instructs(sentence) or not retrieved):
                begun = True
                # Retrieved sentences all open alike, so that their slot takes no others.
                yield sentence & (1 << _OPENING) - 1 if retrieved else sentence


@lru_cache(maxsize=2048)
def _read_line(line: str) -> list[tuple[int, bool, bool]]:
    """For each sentence: its hash or 0, whether it is a heading of retrieved text, and whether it is only that."""
    if item := _ITEM.match(line):
        return [(_hash(text), False, False) for text in _SENTENCE_END.split(line[item.end() :])]
    read = []
    for text in _SENTENCE_END.split(line.strip()):
        heading = _HEADING.match(text)
        # With no colon and no markup, only a few words make a heading: "Read the order history first" is none.
        if heading and not (heading[0].endswith(":") or text[0] in "#*=[-" or text.count(" ") < 2):
            heading = None
        read.append((_hash(text), bool(heading), heading is not None and heading.end() == len(text)))
    return read


def _hash(sentence: str) -> int:
    words = [word for token in _WORD.findall(_DATE.sub("", sentence)) if (word := token.strip(_PUNCTUATION))]
    kept = [word.lower() for place, word in enumerate(words) if not _varies(word, opens=not place)]
    text = " ".join(kept)
    is_instruction = bool(_INSTRUCTION.match(text)) and not _ADDRESSEE.match(text)
    if not text or (_FIELD.match(sentence) and not is_instruction):
        return 0
    text += " ".join(_LIMIT.findall(sentence))  # Unlike other numbers, a limit is a part of the rule.
    is_label = len(kept) < 3 or sentence.split(maxsplit=1)[0].endswith(":")
    opening = crc32(" ".join(kept[: 1 if is_label else 2]).encode(errors="replace")) & 0xFFFF
    return opening << _OPENING | crc32(text.encode(errors="replace")) << 1 | is_instruction


def _varies(word: str, *, opens: bool) -> bool:
    """Whether a word may vary by run: a number, address, date or name. A word in capitals is taken as emphasis."""
    letters = word.replace("'", "").replace("-", "").replace("_", "")
    is_name = not opens and word[0].isupper() and (len(word) == 1 or not word.isupper())
    is_name = is_name and word.lower() not in _COMMAND_WORDS
    return is_name or not letters.isalpha() or word.lower() in _PARTS_OF_DATES_AND_NAMES
