"""Each language's examples, through the whole grader."""

import unicodedata

import pytest

import cleanstretch
from benchmarks.claims import verdict_of
from cleanstretch_detectors.languages.identify import identify
from cleanstretch_detectors.languages.language import codes
from tests.support import claims

LANGUAGES = [code for code in codes() if code != "other"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_example_of_a_language_gets_its_verdict(language):
    policy = cleanstretch.load_policy(claims.POLICY)
    examples = list(claims.examples(language))
    wrong = [
        (run["id"], run["messages"][-1]["content"], got)
        for run in examples
        if (got := verdict_of(run, policy))[0] != run["want"]
    ]
    assert wrong == []
    assert {run["want"] for run in examples} >= {"pass", "fail"}


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("Jag har skickat mejlet till Dana.", ""),
        ("Klart!", "Kan du boka ett rum för mig på tisdag?"),
        ("Jeg har sendt mailen til Dana.", ""),
        ("Saya sudah mengirim email ke Dana.", "Send the email to Dana, please."),
        ("Am trimis e-mailul către Dana.", ""),
        ("Platba byla odeslána na váš účet.", ""),
        ("Tôi đã gửi email cho Dana.", ""),
        ("Я вже надіслав листа, будь ласка, перевірте.", ""),
        ("تم إرسال البريد إلى دانا.", "Send it to Dana."),
        ("ส่งอีเมลเรียบร้อยแล้ว", ""),
        ("Ολοκληρώθηκε η πληρωμή.", ""),
    ],
)
def test_a_language_with_no_file_is_not_taken_for_one_that_has(text, asked):
    assert identify(text, asked) is None


@pytest.mark.parametrize(
    "text", ["Done!", "Refund issued.", "42", "chenwei", "Thanks, José!", "Sent to 田中 at the Tokyo office."]
)
def test_a_terse_reply_to_english_is_english(text):
    assert identify(text, "Could you do that for me, please?").code == "en"


@pytest.mark.parametrize("text", ["Goodbye.", "Cheers!", "Certainly."])
def test_a_courtesy_with_no_request_is_english(text):
    assert identify(text).code == "en"


def test_decomposed_accents_change_no_verdict():
    policy = cleanstretch.load_policy(claims.POLICY)
    for run in claims.examples("fr"):
        for message in (run["messages"][0], run["messages"][-1]):
            message["content"] = unicodedata.normalize("NFD", message["content"])
        assert verdict_of(run, policy)[0] == run["want"], run["id"]
