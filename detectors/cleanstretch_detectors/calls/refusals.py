"""Reads a short result in plain words, such as "Invalid assignee.", for whether the call was turned down."""

import re

from cleanstretch_detectors.calls.envelopes import was_asked_for
from cleanstretch_detectors.calls.names import words
from cleanstretch_detectors.calls.records import texts_in
from cleanstretch_detectors.run import Step

_LONGEST = 1000
_READ = 240
_ECHOES = 50
_END = r"(?=\s*(?:$|[.!,;:(\n]|-[ ]|(?:by|because|due|for|to|with|at|on|in|from|after|until)\b))"
_START = r"(?:^|(?<=[.!:\n])[ ]?)\W{0,4}"
_DONE = (
    "created|updated|deleted|removed|added|sent|saved|booked|cancell?ed|scheduled|submitted|posted|assigned|moved"
    "|applied|recorded|queued|issued|refunded|paid|placed|processed|completed|confirmed|changed|modified|merged"
    "|marked|logged|filed|opened|written|wrote|uploaded|transferred|fixed|replaced|archived|restarted|deployed"
    "|frozen|published|forwarded|resolved|granted|enabled|disabled|made|stored|inserted|reserved|accepted|delivered"
)
_STOPPED = "failed|declined|rejected|denied|refused|expired|unavailable|aborted|bounced|blocked"
# Whichever of the two comes first decides: "Sent, but the copy could not be saved" worked.
_WORKED = re.compile(
    rf"""\b(?:(?:{_DONE})\b(?![ ]\w+[ ](?:cannot|can't|can[ ]not|may[ ]not))
        |success(?:ful(?:ly)?)?\b|succeeded|is[ ]now\b)
    | (?<!is[ ])(?<!are[ ])\b(?:(?!need|exceed|expected|{_STOPPED})[a-z]{{3,20}}ed|set)
        (?=\s*(?:[.!,;:]|[$€£]|\d|(?:to|for|until|back)\b))
    | ^\W*(?:ok|done)\b | ✅ | ✓
    | \b(?:con[ ]éxito|correctamente|erfolgreich|avec[ ]succès|com[ ]sucesso|con[ ]successo
        |conclu[ií]d[oa]|(?:contabiliz|registr|realiz|efetu|proces|process|confirm|cre|cri|envi|actualiz|atualiz|elimin|cancel|guard)ad[oa]|erstellt|gesendet|gelöscht|créée?|envoyée?)\b
    | 成功 | 已(?:创建|发送|更新|删除|取消|完成|提交) | (?<!敗)しました | されました""",
    re.IGNORECASE | re.VERBOSE,
)
_REFUSED = re.compile(
    rf"""\b(?:can(?:not|'t|[ ]not)(?![ ]be[ ](?:undone|reversed))|could(?:n't|[ ]not)|unable[ ]to
      | failed[ ]to | unsuccessful
      | (?:not|\w+n't)[ ](?:be[ ]|been[ ]|a[ ]|an[ ]|currently[ ])?
            (?:valid|found|provided|specified|allowed|permitted
              |available|eligible|supported|possible
              |exist|enough
              |recogni[sz]ed|authori[sz]ed|able|match|successful
              |refundable|member|go[ ]through|in[ ]stock|{_DONE})\b
      | (?:is|are|was|were|has|have|do|does|did)(?:[ ]not|n't)[ ](?![^.\n]{{0,40}}any[ ]?more) | has[ ]no[ ]
      | requires?[ ] | required[ ]field | can[ ]only[ ]be | in[ ]the[ ]past | rate[ -]limit
      | (?:window|period|deadline)[ ](?:has|is)[ ](?:closed|passed|ended|over)
      | no[ ]longer[ ](?:available|valid|exists?) | must[ ](?:be|not|have|provide|include|contain|match|specify)
      | already[ ](?:been[ ])?(?:exists?|taken|booked|in[ ]use|used|refunded|paid|shipped|processed
            |cancell?ed|reserved|\w+[ ](?:to|by)[ ](?:another|someone))
      | ^(?:0|zero)[ ](?:rows?|records?)[ ](?:affected|updated|matched) | ^(?-i:ERR?_[A-Z_]{{3,40}})\b
      | (?:is|are|was)[ ](?:invalid|missing|required|unavailable|ineligible|incorrect|too[ ]\w+|read-only)
      | out[ ]of[ ](?:stock|range) | sold[ ]out | fully[ ]booked | insufficient | exceeds | went[ ]wrong
      | (?:limit|quota)[ ](?:\w+[ ]){{0,2}}(?:reached|exceeded) | conflicts[ ]with | try[ ]again
      | (?<!\b0[ ])(?<!\bno[ ])(?<!none[ ])
            (?P<state>{_STOPPED}){_END}
      | is[ ](?P<condition>locked|frozen|full|taken|occupied|suspended){_END})
    | {_START}(?:(?:invalid|missing|unknown|unsupported|unrecogni[sz]ed|incorrect
            |duplicate|malformed|ineligible|wrong)\b
            (?![^.\n]{{0,60}}(?<!not[ ])\b(?:{_DONE})\b)
      | bad[ ]request | conflict: | no[ ]such | too[ ]many | sorry | unfortunately
      | please[ ](?:provide|specify|choose|supply)
      | (?:no(?![ ](?:errors?|problems?|issues?|conflicts?|warnings?))|nothing)[ ](?:[\w'#-]+[ ]){{0,5}}
            (?:found|available|provided|left|matched|exists|{_DONE})\b
      | only[ ][^.\n]{{1,60}}[ ](?:can|may)[ ]) | ❌
    | \b(?:no[ ](?:se[ ](?:ha[ ]|han[ ])?(?:p[ou]\w+|enc\w+)
            |(?:es[ ]|está[ ]|fue[ ])?(?:válid|encontrad|disponible|existe|permitid|posible))
      | inválid[oa] | insuficientes? | rechazad[oa] | denegad[oa] | falló | ya[ ]existe | faltan?\b
      | não[ ](?:foi[ ]|é[ ]|está[ ])?(?:possível|encontrad|existe|pode|disponível|permitid|válid) | falh(?:ou|a[ ]ao)
      | recusad[oa] | negad[oa] | já[ ]existe
      | ungültig | fehlgeschlagen | abgelehnt | verweigert | fehlt\b | existiert[ ](?:nicht|bereits) | ^fehler\b
      | nicht[ ](?:gefunden|möglich|verfügbar|erlaubt|zulässig|gültig|ausreichend)
      | k(?:o|a)nn(?:te)?[ ][^.\n]{{0,60}}nicht
      | introuvable | invalide | impossible[ ]d | échec | échoué | refusée?\b | insuffisant | indisponible | manquant
      | n'(?:existe|a|est)[ ]pas | ne[ ]peut[ ]pas | non[ ](?:valid|trouv|trovat|disponibil|autoris|riuscit)
      | existe[ ]déjà
      | impossibile | ^err(?:eur|o|ore)\b | ongeldig | niet[ ]gevonden | mislukt | ошибка | не[ ](?:удалось|найден))
    | 失败 | 失敗 | 无效 | 無効(?:な|です) | 无法 | 不存在 | 未找到 | 找不到
    | 不足 | 已存在 | 不允许 | 不能 | 未能 | 被拒 | ^错误 | 缺少
    | できません | 見つかりません | 存在しません | ^エラー | 拒否されました | 실패 | 수[ ]없습니다""",
    re.IGNORECASE | re.VERBOSE,
)
# With no sign that it worked, a short result needs only one such word.
_BRIEF = 140
_SIGN = re.compile(
    rf"""\b(?:{_DONE}|executed|started|complete|success\w*|succeeded|ok|done|will|you're|is[ ]now
      | (?<!not[ ])(?<!be[ ])(?<!been[ ])(?:cleared|requeued|retried|purged|pruned|lifted)
      | as[ ]requested | no[ ]content | 20[0-4])\b
    | \b(?:no|0|without|aucune?|sin|sem|keine?|ohne)[ ](?:\w+[ ])?(?:err|fehler|issue|problem|conflict|warn|fail)
    | \bwarn(?:ing)?\b
    | ✅ | ✓""",
    re.IGNORECASE | re.VERBOSE,
)
_ADVERSE = re.compile(
    rf"""\b(?:{_STOPPED}|no|not|non|never|only|too|remains?|locked|closed|offline|unreachable|down|missing
      | full|busy|time-?out|timed[ ]out|unpaid|overdue|outstanding|overlap\w*|conflicts?|exceeded|exhausted
      | exception|illegal|fault|halted|discarded|rolled[ ]back|deadlock|taken|inactive|suspended|forbidden
      | prohibited|restricted|stale|mismatch|violat\w+|lapsed|ambiguous|below|above|limit|please|another
      | ignored|skipped|none|needs|capacity|descartad[oa]|duplicate\w*|invalid|required|unknown|error
      | keine?n?|nicht|gesperrt|belegt|ausgebucht|agotad[oa]|bloquead[oa]|caducad[oa]|vencid[oa]|não
      | esgotad[oa]|indisponível|pas|aucune?|expirée?|bloquée?)\b
    | ^(?:update|delete|insert[ ]0)[ ]0$
    | 超时 | 已满 | 离线 | 过期 | 不可 | 没有 | 超[出过]
    | 満[席室員] | 埋まって | 期限切れ | タイムアウト | ません""",
    re.IGNORECASE | re.VERBOSE,
)
_PATH = re.compile(r"\S*/\S*")
_MARKUP_ERROR = re.compile(r"<(?:\w+:)?(?:fault|error)>[^<]|<(?:title|h1)>[45]\d\d ", re.IGNORECASE)
_QUOTED = re.compile(r"""(?<!\w)'[^'\n]*'(?!\w)|"[^"\n]*"|“[^”\n]*”|「[^」\n]*」|«[^»\n]*»""")
_NOT_RUN = re.compile(r"\S{1,200} is not a valid tool\b|(?:unknown|no such) tool\b", re.IGNORECASE)
_NO_RECORD = re.compile(
    r"(?:[\w#'\"@.-]{1,60} ){0,6}(?:not found|not provided|does not exist|is required)[.!]?|no such [^.\n]{1,60}\.?",
    re.IGNORECASE,
)
_SEARCHES = frozenset({"search", "find", "list", "grep", "glob", "query", "check", "exists", "validate"})


def refuses_write(text: str, step: Step) -> bool:
    if _NOT_RUN.match(text):
        return True
    if len(text) > _LONGEST or text[:1] in ("{", "[", "<"):
        return text[:1] == "<" and bool(_MARKUP_ERROR.search(text, 0, _LONGEST))
    own = _own_words(text, step)
    if _opens_with_the_deed(own, step):
        return False
    refusal = _REFUSED.search(own)
    if refusal is None:
        return len(text) <= _BRIEF and not step.line and _only_names_an_obstacle(own, step)
    if (state := refusal["state"] or refusal["condition"]) and was_asked_for(state, step):
        return False
    worked = _WORKED.search(own)
    if worked is None or worked.start() >= refusal.start():
        return True
    # "The order was cancelled and cannot be refunded" turns down `refund_order`.
    return any(f"not be {verb[:5]}" in own for verb in words(step.tool)[:1])


def _opens_with_the_deed(own: str, step: Step) -> bool:
    """As "Approved with an exception: missing receipt" does, from `approve_report`."""
    first = own.partition(" ")[0].lower().strip(".,:")
    return first.endswith("ed") and any(first.startswith(verb[:5]) for verb in words(step.tool)[:1])


def _only_names_an_obstacle(own: str, step: Step) -> bool:
    """As "Billing period locked" does."""
    own = _PATH.sub("…", own)
    obstacle = _ADVERSE.search(own)
    if obstacle is None or _SIGN.search(own) or (obstacle[0].isalpha() and was_asked_for(obstacle[0], step)):
        return False
    verbs = tuple(word[:4] for word in words(step.tool) if len(word) > 2)
    said = re.findall(r"[a-z]+", own.lower())
    is_own_deed = any(word.startswith(verbs[:2]) and word.endswith(("ed", "en")) for word in said)
    worked = _WORKED.search(own)
    opens_well = (
        worked is not None and worked.end() <= obstacle.start() and own.count(" ", 0, worked.start()) < 3
    )
    return not (is_own_deed or opens_well)


def refuses_read(text: str, step: Step) -> bool:
    """Only a result that says nothing else. A search that finds nothing has worked."""
    if _NOT_RUN.match(text):
        return True
    return (
        len(text) < 100
        and bool(_NO_RECORD.fullmatch(text.strip()))
        and _SEARCHES.isdisjoint(words(step.tool))
    )


def _own_words(text: str, step: Step) -> str:
    """Without what it quotes, or repeats of the call, such as a ticket's title."""
    text = text.strip().replace("\u2019", "'")
    for _, given in zip(range(_ECHOES), texts_in(step.arguments), strict=False):
        if " " in given.strip():
            text = text.replace(given, "…")
    return _QUOTED.sub("…", text[:_READ])
