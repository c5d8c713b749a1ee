import json
import re

import pytest
import sqlglot
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cleanstretch.ingest.redaction import Redactor
from cleanstretch.model.events import Call, Event
from cleanstretch.model.policy.privacy import Redaction

SETTINGS = Redaction(emails=True, fields=["ssn", "date_of_birth"])
DEFAULT = Redactor(Redaction(), b"key")
STRICT = Redactor(SETTINGS, b"key")
TOKEN = re.compile("redacted_[a-p]{20}")
# Made up, and put together here so that secret scanners pass over this file.
FILLER = "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hL2nP4"
KEYS = [
    *(
        prefix + FILLER
        for prefix in ["sk-", "sk-ant-api03-", "sk_live_", "ghp_", "glpat-", "AIza", "xoxb-1", "hf_"]
    ),
    *(
        prefix + FILLER * 2
        for prefix in [
            "pplx-",
            "lsv2_pt_",
            "dckr_pat_",
            "hvs.",
            "glsa_",
            "ATATT3",
            "sbp_",
            "apify_api_",
            "123456789:AA",
        ]
    ),
    "AKIA" + FILLER.upper()[:16],
    f"eyJ{FILLER}.eyJ{FILLER}.{FILLER}",
    f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{FILLER}\n{FILLER}==\n-----END RSA PRIVATE KEY-----",
]
CARDS = [
    "4111111111111111",
    "4111 1111 1111 1111",
    "5555-5555-5555-4444",
    "3782 822463 10005",
    "2223003122003222",
]


def through(redactor, value):
    """As a tool's result, so that the prefilter must let it through too."""
    return redactor.event(Event("t", "s", call=Call(result=value))).call.result


def shape(value):
    return TOKEN.sub("#", value)


@pytest.mark.parametrize("secret", KEYS + CARDS, ids=lambda secret: secret[:12])
@pytest.mark.parametrize("around", ["{}", "use {}.", "a\n{}\nb", "?k={}&n=1", '("{}")', "é\x1f{}"])
def test_keys_and_cards_are_replaced_by_default(secret, around):
    assert through(DEFAULT, around.format(secret)) == around.format(DEFAULT.text(secret))
    assert shape(DEFAULT.text(secret)) == "#"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Authorization: Bearer abc123def456.", "Authorization: Bearer #."),
        ("Authorization: Basic dXNlcjpwYXNz", "Authorization: Basic #"),
        ("postgres://app:p@ss1@db.example.com/shop", "postgres://app:#@db.example.com/shop"),
        ("redis://:opensesame@cache:6379", "redis://:#@cache:6379"),
        ("DB_PASSWORD=swordfish ./run", "DB_PASSWORD=# ./run"),
        ("user: app\n  password: swordfish\n", "user: app\n  password: #\n"),
        ("Server=db;Password=x9;Port=1", "Server=db;Password=#;Port=1"),
        ("/cb?access_token=abc&page=2", "/cb?access_token=#&page=2"),
        ("failed with {'apiKey': 'two words'}", "failed with {'apiKey': '#'}"),
        ('body was "{\\"password\\": \\"a b\\"}"', 'body was "{\\"password\\": \\"#\\"}"'),
        ('{"password": "cut sho', '{"password": "#'),
        ("My password is hunter2.", "My password is #."),
        ("card 4111 1111 1111 1111 123, cvv: 123", "card # 123, cvv: #"),
        ("2024 4111 1111 1111 1111", "2024 #"),
        (f"-----BEGIN {'PRIVATE'} KEY-----\n{FILLER}", "#"),
    ],
)
def test_only_the_secret_part_is_replaced(text, expected):
    assert shape(through(DEFAULT, text)) == expected


@pytest.mark.parametrize(
    "clean",
    [
        {"next_page_token": FILLER, "pageToken": FILLER, "cursor": FILLER, "idempotency_key": FILLER},
        {
            "token": "USDC",
            "max_tokens": 4096,
            "has_password": True,
            "authorization": "approved",
            "pwd": "/srv/app1",
        },
        {"token": "41111111-1111-1111-1111-111111111111", "order_id": "#W2378156", "secretary": "on leave"},
        [
            1767225600,
            1767225600123,
            1767225600123456,
            1767225600123456789,
            20260101120000,
            0.4111111111111111,
        ],
        "4111111111111112 fails the check, 9111111111111110 has no issuer",
        "ab4111111111111111cd is a digest",
        f"task-{FILLER} at https://example.com:8443/a@b, next_page_token={FILLER}",
        "Your password is incorrect. Bad password: permission denied. Use Bearer authentication.",
        "UPDATE users SET password = $1 WHERE password = :old AND api_key = keys.api_key",
        "pat@example.com",
    ],
)
def test_look_alikes_are_spared(clean):
    assert through(DEFAULT, clean) == clean


def test_a_card_has_one_token_however_it_is_written():
    forms = [4111111111111111, 4111111111111111.0, "4111111111111111", "4111-1111-1111-1111"]
    assert through(DEFAULT, forms) == [DEFAULT.text("4111 1111 1111 1111")] * 4
    assert DEFAULT.text("4111111111111111") != DEFAULT.text("4242424242424242")


def test_tokens_depend_on_the_key_and_stay_the_same_between_releases():
    assert DEFAULT.text(CARDS[0]) == "redacted_nlngjmeeofhibdpcpidd"
    assert Redactor(Redaction(), b"other").text(CARDS[0]) != DEFAULT.text(CARDS[0])


def test_an_email_keeps_its_domain_and_ignores_letter_case():
    token = STRICT.text("pat.o'neil+x@mail.example.com")
    assert shape(token) == "#@mail.example.com"
    assert through(STRICT, "To <Pat.O'Neil+X@Mail.Example.COM>.") == f"To <{token}>."
    assert through(STRICT, {"ssn": "pat.o'neil+x@mail.example.com"}) == {"ssn": token}


def test_named_fields_are_found_at_any_depth_in_any_spelling():
    value = {
        "people": [{"SSN": 78051120, "dateOfBirth": {"day": "03", "known": True}, "user.ssn": ["x"], "id": 7}]
    }
    assert json.loads(shape(json.dumps(through(STRICT, value)))) == {
        "people": [{"SSN": "#", "dateOfBirth": {"day": "#", "known": True}, "user.ssn": ["#"], "id": 7}]
    }
    assert shape(through(STRICT, "Date of birth: 1990-03-04, ssn=1")) == "Date of birth: #, ssn=#"


def test_keys_and_json_inside_strings_are_redacted():
    nested = json.dumps({"body": json.dumps({"card": 4111111111111111, "ssn": "é1"}), "pat@example.com": 1})
    redacted = json.loads(shape(through(STRICT, nested)))
    assert redacted["#@example.com"] == 1
    assert json.loads(redacted["body"]) == {"card": "#", "ssn": "#"}


def test_a_pattern_replaces_its_match_or_its_value_group():
    redactor = Redactor(Redaction(patterns=[r"MRN (?P<value>\d+)", r"^\d{6}$", "[a-p]{12}", "x*"]), b"key")
    in_text, alone, number = through(redactor, ["é MRN 123456", "123456", 123456])
    assert (in_text, shape(alone), number) == (f"é MRN {alone}", "#", alone)
    assert redactor.text(in_text) == in_text


def test_everything_can_be_switched_off():
    value = {"password": "x", "text": f"{KEYS[0]} {CARDS[0]}"}
    assert through(Redactor(Redaction(secrets=False, cards=False), b"key"), value) == value


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        (
            "SELECT 1 FROM t WHERE card = 4111111111111111 AND a = 'x'",
            "SELECT 1 FROM t WHERE card = '#' AND a = 'x'",
        ),
        (
            "SELECT 1 FROM t WHERE t.ssn IN ('1', 2) AND a = 3",
            "SELECT 1 FROM t WHERE t.ssn IN ('#', '#') AND a = 3",
        ),
        ("SELECT ssn FROM t WHERE a = 'o''neil@example.com'", "SELECT ssn FROM t WHERE a = '#@example.com'"),
        (
            "SELECT 1 FROM t WHERE ssn BETWEEN 1 AND 2 LIMIT 3",
            "SELECT 1 FROM t WHERE ssn BETWEEN '#' AND '#' LIMIT 3",
        ),
        ("SELECT 1 FROM t ORDER BY ssn, 1 LIMIT 5", "SELECT 1 FROM t ORDER BY ssn, 1 LIMIT 5"),
        ("SELECT CASE WHEN ssn IS NULL THEN 1 END FROM t", "SELECT CASE WHEN ssn IS NULL THEN 1 END FROM t"),
        ("SELECT SUBSTRING(ssn, 1, 3), 'x' FROM t", "SELECT SUBSTRING(ssn, 1, 3), 'x' FROM t"),
        ("UPDATE t SET \"password\" = 'it''s', n = 1", "UPDATE t SET \"password\" = '#', n = 1"),
        (
            "UPDATE t SET note = 'it''s password=x1' -- pat@example.com",
            "UPDATE t SET note = 'it''s password=#' -- #@example.com",
        ),
        (
            "INSERT INTO t (a, ssn, b) VALUES (f(1, 2), '1', 'x'), ('y', 2, 3)",
            "INSERT INTO t (a, ssn, b) VALUES (f(1, 2), '#', 'x'), ('y', '#', 3)",
        ),
    ],
)
def test_sql_stays_parseable(statement, expected):
    redacted = through(STRICT, statement)
    assert shape(redacted) == expected
    sqlglot.parse_one(redacted)


def test_a_pattern_cannot_swallow_a_quote_in_sql():
    redactor = Redactor(Redaction(patterns=[r"MRN\S+"]), b"key")
    assert shape(redactor.text("SELECT 1 FROM t WHERE (a = 'MRN1')")) == "SELECT 1 FROM t WHERE (a = '#')"


SCRAPS = st.sampled_from(
    [*KEYS[:2], *CARDS, "pat@example.com", "ssn", "password", "Bearer ", "SELECT a FROM t ", "x1y2z3"]
)
TEXTS = st.lists(SCRAPS | st.sampled_from([*"=:'\"\\{}[], \n", " is "]), max_size=8).map(" ".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TEXTS)
@example("password is 4111 1111 1111 1111@")
@example("Bearer 4111111111111111@pat@example.com")
def test_redacting_twice_changes_nothing_and_the_prefilter_hides_nothing(text):
    once = STRICT.text(text)
    assert STRICT.text(once) == once
    assert not any(secret in once for secret in [*KEYS, *CARDS, "pat@"])
    assert once == text or through(STRICT, text) != text
