"""Finds the passwords that programs take without naming them, as in `mysql -pX` and `curl -u user:X`."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from cleanstretch.ingest.redaction.formats import Format, Span
from cleanstretch.ingest.redaction.values import in_full, value_at
from cleanstretch.model.policy.privacy import looks_like_a_password

_ARGUMENTS = r"(?:[ \t](?:[^\n|;&]|\\\n){0,300}?)??[ \t]"
_USER = r"[^\s:%/\"']{1,64}+"
_FLAG_END = r"(?:[ =]++|(?=[^\s-]))"
_BEFORE_THE_PASSWORD = {
    r"mysql|mysqldump|mysqladmin|mysqlimport|mysqlsh|mariadb|mariadb-dump|7z|7za|unrar": rf"{_ARGUMENTS}-p(?=\S)",
    r"sshpass": rf"[ \t]++-p{_FLAG_END}",
    r"mongo|mongosh|mongodump|mongorestore|mongoexport|mongoimport": rf"{_ARGUMENTS}-p ++",
    r"(?:docker|podman|az|oc|cf|helm registry|oras|skopeo) login|twine upload": rf"{_ARGUMENTS}-p{_FLAG_END}",
    r"redis-cli|valkey-cli": rf"{_ARGUMENTS}(?:-a|AUTH|auth) ++",
    r"sqlcmd|bcp|ipmitool|mosquitto_pub|mosquitto_sub": rf"{_ARGUMENTS}-P{_FLAG_END}",
    r"(?:un)?zip(?: -[a-z]+)? -P": " ++",
    r"ldapsearch|ldapadd|ldapmodify|ldapdelete|ldapwhoami": rf"{_ARGUMENTS}-w ++",
    r"openssl": rf"{_ARGUMENTS}(?:-pass(?:in|out|word)? [\"']?pass:|-k ++)",
    r"htpasswd": r" -\w{0,4}b\w{0,4} \S{1,256}+ \S{1,64}+ ",
    r"smbclient|rpcclient": rf"{_ARGUMENTS}-U ?[\"']?{_USER}%",
    r"useradd|usermod": rf"{_ARGUMENTS}-p ++",
    r"net user": r" \S{1,64}+ (?![/*])",
    r"rabbitmqctl": r" (?:add_user|change_password) \S{1,64}+ ",
    r"ssh-keygen": rf"{_ARGUMENTS}-[NP] ++",
    r"lftp": rf"{_ARGUMENTS}-u ?[\"']?[^\s,]{{1,64}}+,",
    r"gh secret set": rf"{_ARGUMENTS}(?:-b|--body){_FLAG_END}",
    r"vault login": r" (?![\w-]*=|-)",
    r"ConvertTo-SecureString": r" (?:-String )?(?=[\"'])",
    r"(?i:identified(?: with \w+)? by)": r" (?i:password )?(?=\\*[\"']|\w*[0-9]\w*;)",
}
_LOGIN = (
    rf"\b(?:curl|https?){_ARGUMENTS}(?:-[a-zA-Z]{{0,4}}[ua]|--(?:proxy-)?user|--auth)[ =]*+"
    rf"(?:([\"']){_USER}:(?P<quoted>(?:(?!\1).){{1,256}}+)|{_USER}:(?P<bare>[^\s\"'`;|&]++))"
    rf"|\b(?:sqlplus|expdp|impdp){_ARGUMENTS}{_USER}/(?P<oracle>[^\s@\"']++)"
    r"|(?i:login|credentials|creds)\*{0,2}:\*{0,2} [A-Za-z][\w.@-]{0,63}+(?: / |:(?!/))"
    r"(?P<said>(?=[^\s/]{0,64}[A-Za-z])(?=\S{0,64}[0-9])[^\s\"'\\]{6,128}(?<![.,]))"
    r"|(?:auth ?= ?|BasicAuth|\.login|\.authenticate)[(\[][\"'][^\"'\n]{1,64}+[\"'], ?[\"'](?P<pair>[^\"'\n]{1,256}+)"
)
_READER = (
    r"sudo -\w{0,3}S|chpasswd|passwd --stdin|--password-stdin|--with-token|--passphrase-fd[ =]0"
    r"|(?:gh|docker|podman|wrangler) secret (?:set|create|put)|gcloud secrets (?:create|versions add)"
)
"""Programs whose input is a secret."""
_SECRET_FILE = (
    r"(?:> ?|\btee )[\"']?[\w~$./-]{0,128}?"
    r"(?i:password|[._-]pass|secret|token|api[_-]?key|/secrets/[\w-]{1,64})(?:\.txt)?(?:[\s\"';&]|$)"
)
_TAKER = rf"{_READER}|{_SECRET_FILE}"
_PRINT = r"echo(?: -[ne]+)?|printf(?: [\"']?%s(?:\\n)?[\"']?)?"
_TO_A_PROGRAM = r"[^\n|]{1,256}+\|[^\n|;&]{0,200}?"
_TO_A_FILE = r"(?:'[^'\n]{1,256}+'|\S{1,256}+) >?"
_PIPED = rf"\b(?:{_PRINT}) (?=(?:{_TO_A_PROGRAM}|{_TO_A_FILE})({_TAKER}))"
_HERE = r"(?<!<)<<(?:< ?|-? ?[\"'\\]?(?P<end>\w{1,32}+)(?P<rest>[^\n]{0,200}+)\n)"
_COMMAND_LENGTH = 200
_HERE_LINES = 100
_LINE = re.compile(r"[ \t]*+([^\r\n]*+)\r?\n?")
_PGPASS = (
    r"(?m)(?:^|(?<=[\"']))[\w.*-]{1,128}+:(?:[56]43[0-9]|\*):[\w*-]{1,64}+:[\w.@*-]{1,64}+:([^\s\"']{1,256}+)"
)
_CHANGE = r"(?i:password from) [\"']?([^\s\"']{6,128}+)[\"']? to [\"']?([^\s\"']{6,128}(?<![.,]))"


def _after(pattern: str, text: str) -> Iterator[Span]:
    taken = 0
    for lead in re.finditer(pattern, text):
        if lead.end() >= taken and (value := value_at(text, lead.end())) and text[value.start] != "-":
            start, taken, _ = in_full(text, lead.end(), value)
            yield start, taken


def _logins(text: str) -> Iterator[Span]:
    for login in re.finditer(_LOGIN, text):
        start, end = login.span(login.lastgroup or 0)
        if value_at(text[start:end], 0):
            yield start, end


def _piped(text: str) -> Iterator[Span]:
    for echo in re.finditer(_PIPED, text):
        yield from _given_to(echo[1], text, echo.end())


def _here_documents(text: str) -> Iterator[Span]:
    taken = 0
    for here in re.finditer(_HERE, text):
        before = text[max(0, here.start() - _COMMAND_LENGTH) : here.start()]
        command = re.split(r"[\n;&]", before)[-1] + (here["rest"] or "")
        if here.start() < taken or not (taker := re.search(_TAKER, command)):
            continue
        if not here["end"]:
            yield from _given_to(taker[0], text, here.end())
            continue
        taken = here.end()
        for line in islice(_LINE.finditer(text, taken), _HERE_LINES):
            if line[1].rstrip("\"')") == here["end"]:
                break
            taken = line.end()
            if " " not in line[1]:
                yield from _given_to(taker[0], text, line.start(1))
            if taker[0] != "chpasswd":  # What follows the first line is for the program that `sudo` runs.
                break


def _given_to(taker: str, text: str, position: int) -> Iterator[Span]:
    if not (value := value_at(text, position)):
        return
    start, end, _ = in_full(text, position, value)
    if taker == "chpasswd":
        start = text.find(":", start, end) + 1 or start
    is_file = not re.match(_READER, taker)
    if value_at(text[start:end], 0) and not (is_file and re.match(r"\w+=[^=]|.* ", text[start:end])):
        yield start, end


def _groups(pattern: str, accepts: Callable[[str], object], text: str) -> Iterator[Span]:
    for found in re.finditer(pattern, text):
        yield from (found.span(number) for number, one in enumerate(found.groups(), 1) if accepts(one))


COMMANDS = [
    *(
        Format(rf"(?:{program})(?:[ \t]|\\t|\",\")", partial(_after, rf"\b(?:{program}){rest}"))
        for program, rest in _BEFORE_THE_PASSWORD.items()
    ),
    Format(
        r"""[ "](?:-[a-zA-Z]*[ua]|--(?:proxy-)?user|--auth)[ =",'\\]*[^ :]+:|sqlplus|(?:ex|im)pdp"""
        r"|auth ?= ?[(\[]|BasicAuth|\.(?:login|authenticate)\(|(?i:login|credentials|creds)\**:",
        _logins,
    ),
    Format(rf"{_READER}|(?:>|tee) ?\S*(?i:pass|secret|token|api[_-]?key)", _piped),
    Format(r"""<<(?:<|-? ?["'\\]*[A-Za-z_])""", _here_documents),
    Format(r":(?:[56]43[0-9]|\*):[\w*-]+:", partial(_groups, _PGPASS, lambda one: value_at(one, 0))),
    Format("(?i:password from )", partial(_groups, _CHANGE, looks_like_a_password)),
]
