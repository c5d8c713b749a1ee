"""Finds the passwords that programs take without naming them, as in `mysql -pX` and `curl -u user:X`."""

import re
from collections.abc import Iterator
from functools import partial

from cleanstretch.ingest.redaction.formats import Format, Span
from cleanstretch.ingest.redaction.values import in_full, value_at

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
    r"|(?:auth ?= ?|BasicAuth)[(\[][\"'][^\"'\n]{1,64}+[\"'], ?[\"'](?P<pair>[^\"'\n]{1,256}+)"
)
_READER = r"sudo -\w{0,3}S|chpasswd|passwd --stdin|--password-stdin|--with-token"
_PRINT = r"echo(?: -[ne]+)?|printf(?: [\"']?%s(?:\\n)?[\"']?)?"
_PIPED = rf"\b(?:{_PRINT}) (?=[^\n|]{{1,256}}+\|[^\n|;&]{{0,200}}?({_READER}))"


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
        if value := value_at(text, echo.end()):
            user = text.find(":", value.start, value.end) + 1 if echo[1] == "chpasswd" else 0
            if not user or value_at(text[user : value.end], 0):
                yield user or value.start, value.end


COMMANDS = [
    *(
        Format(rf"(?:{program})(?:[ \t]|\\t|\",\")", partial(_after, rf"\b(?:{program}){rest}"))
        for program, rest in _BEFORE_THE_PASSWORD.items()
    ),
    Format(
        r"""[ "](?:-[a-zA-Z]*[ua]|--(?:proxy-)?user|--auth)[ =",'\\]*[^ :]+:|sqlplus|(?:ex|im)pdp"""
        r"|auth ?= ?[(\[]|BasicAuth|(?i:login|credentials|creds)\**:",
        _logins,
    ),
    Format(_READER, _piped),
]
