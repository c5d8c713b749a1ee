from base64 import b64encode

import pytest

from cleanstretch.model.errors import CleanstretchError
from cleanstretch.server.listening.access import RIGHTS, AccessTokens, Principal, Tls, mint_token
from tests.support.receiving import TOKENS

DIGEST = "1" * 64


def load(tmp_path, text):
    path = tmp_path / "tokens.yaml"
    path.write_bytes(text.encode())
    return AccessTokens.load(path)


def test_with_no_tokens_everyone_has_every_right():
    assert AccessTokens().open
    assert AccessTokens().identify(None) == Principal("", frozenset(RIGHTS))


def test_secrets_come_from_digests_and_the_environment(tmp_path, monkeypatch):
    secret, digest = mint_token()
    monkeypatch.setenv("LEAD_TOKEN", "from-a-file\n")
    tokens = load(
        tmp_path,
        "\ufeffversion: 1\r\ntokens:\r\n"
        f"- {{name: collector, rights: [ingest], sha256: {digest.upper()}}}\r\n"
        f"- {{name: collector, rights: [ingest], sha256: {DIGEST}}}\r\n"
        "- {name: payments-lead, rights: [read, review], env: LEAD_TOKEN}\r\n",
    )
    assert not tokens.open
    assert tokens.identify(f"bearer  {secret}") == ("collector", {"ingest"})
    assert tokens.identify("Bearer from-a-file") == ("payments-lead", {"read", "review"})
    assert tokens.identify(f"Bearer {digest}") is None
    assert mint_token()[0] != secret


def test_a_browser_sends_the_token_as_the_password():
    assert TOKENS.identify(f"Basic {b64encode(b'anyone:looks').decode()}").name == "dashboard"
    assert TOKENS.identify(f"Basic {b64encode(b'looks:').decode()}") is None


@pytest.mark.parametrize(
    "header",
    [None, "", "Bearer", "sends", "Token sends", "Bearer \udcff", "Basic é", "Basic /w==", "Basic a"],
)
def test_odd_headers_identify_nobody(header):
    assert TOKENS.identify(header) is None


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ("", "2: tokens: must not be empty"),
        ("{name: a, rights: [read]}", "either `sha256` or `env`"),
        ("{name: a, rights: [read], env: NO_SUCH_VARIABLE}", "not set"),
        ("{name: a, rights: [read], sha256: the-secret-itself}", r"tokens\[0\].sha256"),
        ("{name: a, rights: [read], token: x}", r"tokens\[0\].token: unknown key"),
        (f"{{name: a, rights: [admin], sha256: {DIGEST}}}", "'admin'"),
        (f"&a {{name: a, rights: [read], sha256: {DIGEST}}}, *a", "same secret"),
        ("{", r"tokens\.yaml:2"),
    ],
)
def test_a_bad_file_is_an_error_and_never_an_open_server(tmp_path, entries, cause):
    with pytest.raises(CleanstretchError, match=cause):
        load(tmp_path, f"version: 1\ntokens: [{entries}]")


def test_two_outputs_of_token_in_one_file_never_lose_the_first(command, tmp_path):
    first, second = (command("token", name, "read")[1] for name in ("prometheus", "équipe 🙂"))
    with pytest.raises(CleanstretchError, match=r"tokens\.yaml:7: tokens: "):
        load(tmp_path, first + second)
    added = "".join(second.splitlines(keepends=True)[2:])
    assert not load(tmp_path, first + added).open


def test_a_right_may_be_typed_in_any_letter_case(tmp_path, monkeypatch):
    monkeypatch.setenv("LEAD_TOKEN", "secret")
    tokens = load(tmp_path, "version: 1\ntokens: [{name: 7, rights: [Read, REVIEW], env: LEAD_TOKEN}]")
    assert tokens.identify("Bearer secret") == ("7", {"read", "review"})


def test_missing_files_are_named(tmp_path):
    with pytest.raises(CleanstretchError, match=r"none\.yaml"):
        AccessTokens.load(tmp_path / "none.yaml")
    with pytest.raises(CleanstretchError, match=r"cert\.pem"):
        Tls(tmp_path / "cert.pem", tmp_path / "key.pem").grpc_credentials()
