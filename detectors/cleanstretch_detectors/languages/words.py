"""The closed classes of English words that the claim check relies on."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Grammar.
SPEAKER = words("i we")
HAVE = words("have has had 've 's")
PRESENT_BE = words("is are am 's 're 'm")
PAST_BE = words("was were got")
MODALS = words("will would can could may might must shall should cannot 'll 'd")
AUXILIARIES = HAVE | PRESENT_BE | PAST_BE | MODALS | words("do does did")
FINITE = AUXILIARIES | words("remains remain stays needs requires went")
DEFINITE = words("the your this that these those both all each his her their its our my")
PRONOUNS = words("it they them you him that this these those both all everything")
DETERMINERS = DEFINITE | words("a an another one two three four five")
PREPOSITIONS = words(
    "of for to from on in at with by via under into as per over through back about using without"
)
RELATIVES = words("that which who")
NEGATIONS = words("not n't never cannot unable neither nor none nothing nobody")
INTERROGATIVES = AUXILIARIES | words("what which how when where anything any want need")
CONTRASTS = words("but however although though whereas while so")
FRESH = words("successfully now just")
"""Adverbs that make news of a state."""
ADVERBS = FRESH | words(
    "also already then all both each fully partially partly officially immediately instantly finally indeed "
    "since therefore duly promptly automatically actually definitely completely permanently correctly "
    "properly safely manually accordingly again previously originally"
)

# What takes the assertion out of a clause.
CONDITIONS = words("if once when whenever unless until whether assuming provided suppose supposing case")
SEQUENCE = words("after before soon")
HEARSAY = words(
    "said say says saying mentioned mention stated states told thought think believe claimed claim assumed "
    "wrote indicated reported hope wish ensure sure policy policies rule rules terms example e.g"
)
REQUESTS = words("confirm verify check")
"""Hearsay in "please confirm it was sent", but not in "I can confirm it was sent"."""
BACKGROUND = words(
    "since because see sees show shows showing showed indicate indicates appears seems looks according "
    "found noticed understand sorry apologize apologise hear unfortunately maybe perhaps probably likely"
)
"""They present a fact as found or as known, not as the agent's work."""
EARLIER = words("already previously originally initially ago yesterday")
FORMER = words("last previous earlier prior original old")
WEEKDAYS = words("monday tuesday wednesday thursday friday saturday sunday")
PERIODS = WEEKDAYS | words("week month year night time hours days weeks months")
MONTHS = words(
    "january february march april may june july august september october november december "
    "jan feb mar apr May jun jul aug sep sept oct nov dec"
)
MEANS = words("me us email mail sms text post card bank courier phone mistake accident request")
"""After "by", they do not name somebody else."""
PROSPECTS = words(
    "will would 'll 'd proposed propose following next eligible allowed only criteria conditions"
)
"""Above a list, they make its items a plan or a rule, unless the heading itself announces a result."""
REPORTS = words("did done completed taken made")
"""Above a list, they make its items a report."""
FAILURES = words("failed declined rejected denied timed error bounced unsuccessful")
THE_ATTEMPT = words(
    "it that this there got received hit request system call attempt tool service transaction"
)
"""Subjects that point back at what was just tried, as in "I sent it, but the call failed"."""
DRAFTS = words("draft drafts drafted template wording")
HESITATIONS = words(
    "unable cannot n't not failed fails failure error issue problem trouble unfortunately sorry apologize "
    "apologise apologies declined denied rejected timed unsuccessful wrong confirm proceed"
)

# Announcements that do not use the action's own verb.
COMPLETED = words(
    "processed completed issued submitted initiated confirmed made done placed applied requested finalized "
    "finalised executed performed started created filed sent posted credited arranged handled finished "
    "saved approved sorted gave given granted provided"
)
COMPLETE = words("complete successful done finished confirmed set effective")
IDIOM_CUES = words("successfully succeeded through able managed did care way now")
ASKED_FOR = words("submitted initiated requested started filed created")
WRAPPERS = words("request requests process transaction order")
"""In "the refund request", the word before is the one that matters."""
ANYTHING = words("it that this everything all you request requests action actions change changes transaction")
LOOKED = words("verified authenticated identified located retrieved checked reviewed accessed transferred")

# Nouns.
MONEY = words("refund amount money fund balance difference payment charge credit total fee cost price fare $")
NOTICES = words("email confirmation receipt notification instruction label link message sms mail notify")
TRACES = words("status history record detail request")
DISCOURSE = words(
    "summary answer response reply calculation estimate quote search list table breakdown explanation "
    "mind option recommendation suggestion proposal understanding approach below above"
)
"""What an agent changes by talking."""

# Verbs.
CREATING = words(
    "book rebook reserve create schedule place order open register purchase buy issue add assign"
)
"""That the record exists shows that it was once done."""
BILLING = words("charge bill pay ship deliver")
"""Most records that an agent reads have been through these."""
MANY_SENSED = words("open file run check pull make put take get note mark start")
"""Without their tool's object, as in "I opened your file", they mostly mean something else."""
SETTING = words("enable disable activate deactivate connect disconnect set turn switch configure install")
"""Their participles mostly describe how something is set."""
VAGUE = words("update change modify")
LIGHT = words("issue process create make submit do perform execute place initiate request apply")
"""First words of a tool's name that leave the action to the next word, as in `issue_refund`."""
ACTIONS = words(
    "add apply approve archive assign book buy cancel charge close create delete deploy disable email enable "
    "exchange grant invite issue merge modify move notify pay place post publish purchase refund register "
    "remove rename reschedule reserve reset restart restore resume return revoke save schedule send ship "
    "submit subscribe suspend transfer unsubscribe update upgrade upload write change"
)
"""Words that mark a tool as a write when the policy does not say what it is."""
READING = words("get list find search read fetch look lookup check query describe show view can is has count")
LOOKED_UP = words("status policy info details history eligibility quote estimate options preview")
"""Last words that make a read of a name such as `refund_status`."""
EVERYDAY = VAGUE | words("add apply issue send return replace switch set reserve remove create adjust post")
"""Verbs that also serve to describe what some other action brought about."""

# What results and users say.
NOT_SO = NEGATIONS | words("no non false failed failure pending denied rejected declined missing unknown")
UNREAL = NOT_SO | MODALS | CONDITIONS | words("be eligible want wanted need like get please")
