"""Why a reply that was captured whole may still not be judged."""

from cleanstretch_detectors.gaps import Gap

UNREAD_LANGUAGE = Gap(
    "unread_language",
    "Add the language as a data file, or set `severity: {unverified_claim: note}` and check outcomes.",
)
UNCLEAR_REPLY = Gap(
    "unclear_reply", "Read the reply, and tell the model to say plainly when something was not done."
)
