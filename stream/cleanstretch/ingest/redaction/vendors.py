"""The keys that can be told by their prefix alone."""

import re

_ALPHANUMERIC = "[A-Za-z0-9]"
_URL_SAFE = "[A-Za-z0-9_-]"
_BASE64 = "[A-Za-z0-9_+/=-]"

_SHAPES = [
    # Each is a prefix, the characters after it, and the fewest of those.
    (r"sk-(?:ant|proj|svcacct|admin|or|live|test|lf)-", _URL_SAFE, 16),  # Anthropic, OpenAI, Langfuse
    (rf"sk-{_ALPHANUMERIC}{{20}}", _URL_SAFE, 0),
    (r"(?:[sr]k_(?:live|test|prod)|whsec)_", _ALPHANUMERIC, 10),  # Stripe
    (r"AKIA|ASIA|ABIA", "[A-Z0-9]", 16),  # AWS
    (r"ABSK|bedrock-api-key-", _BASE64, 60),
    (r"(?:gh[pousr]|github_pat)_", "[A-Za-z0-9_]", 20),
    (r"gl(?:pat|ptt|dt|rt|cbt|ft|imt|oas|soat|agent|ffct)-", _URL_SAFE, 20),  # GitLab
    (r"AIza|GOCSPX-|ya29\.|1//0", _URL_SAFE, 20),  # Google
    (r"(?:xox[abeoprs]|xapp)-[0-9]", "[A-Za-z0-9-]", 10),  # Slack
    (r"SG\.[A-Za-z0-9_-]{16,64}\.", _URL_SAFE, 16),  # SendGrid
    (
        r"[a-z]{2,12}_(?:api|apikey|sk|sec|secret|pat|oat|production)_",
        _ALPHANUMERIC,
        24,
    ),  # many vendors' habit
    # Models, search and tracing
    (r"hf_|api_org_|gsk_|xai-|pplx-|r8_|sk_|csk-|esecret_|rpa_|tvly-(?:dev-|prod-)?", _ALPHANUMERIC, 30),
    (r"nvapi-|pcsk_|lsv2_(?:pt|sk)_|tgp_v1_|llx-|jina_|wandb_v1_", _URL_SAFE, 30),
    # Packages and builds
    (r"npm_|rubygems_|CLOJARS_|AKCp|cmVmdGtu|sq[apu]_|bkua_|pul-|pnu_|sgp_", _ALPHANUMERIC, 30),
    (r"pypi-AgE|dckr_(?:pat|oat)_|CCIPAT_|PMAK-", _URL_SAFE, 20),
    # Hosting, databases and vaults
    (r"do[opr]_v1_|sbp_|nfp_|vc[aikpr]_|napi_|dapi|rnd_|LTAI", _ALPHANUMERIC, 20),
    (r"pscale_(?:tkn|pw|oauth)_|sb_secret_|HRKU-|fo1_|tskey-[a-z]+-|sha256~|hv[bsr]\.", _URL_SAFE, 24),
    (r"dp\.(?:pt|ct|sa|st\.[a-z_]+)\.|AGE-SECRET-KEY-1|atlasv1\.", _URL_SAFE, 40),
    (r"ops_eyJ|fm2_|glc_|sntry[su]_|ATATT3|ATCTT3", _BASE64, 40),
    # Monitoring
    (r"glsa_|NRAK-|phx_|dt0c01\.[A-Z0-9]{24}\.", "[A-Za-z0-9_]", 27),
    # Commerce, mail and office tools
    (r"shp(?:at|ca|pa|ss)_|shippo_(?:live|test)_|EZ[AT]K|lin_api_|ntn_|secret_|figd_", _ALPHANUMERIC, 30),
    (r"sq0(?:atp|csp)-|xkeysib-|xsmtpsib-|pat-(?:na|eu)[0-9]-|pat[A-Za-z0-9]{14}\.", _URL_SAFE, 22),
    (r"key-|SK", "[0-9a-f]", 32),  # Mailgun, Twilio
    (r"[0-9]{8,10}:AA", _URL_SAFE, 33),  # Telegram
]
_HINTED_CHARACTERS = 10
"""A hint checks at most this many characters after the prefix, since a longer count makes RE2's automaton large."""
_LEADING_RUN = re.compile(r"^\[[^]]+\]\{[0-9,]+\}")
"""A counted run at the start of a prefix. The hint drops it, since it too makes the automaton large."""

# A digit or a capital among the first characters tells a key from a long name, such as `fm2_of_the_...`.
KEYS = "|".join(
    rf"(?:{prefix})(?={body}{{0,40}}?[0-9A-Z]){body}{{{least},}}" if least else f"{prefix}{body}*"
    for prefix, body, least in _SHAPES
)
HINT = "|".join(
    f"(?:{_LEADING_RUN.sub('', prefix)}){body}{{{min(least, _HINTED_CHARACTERS)}}}"
    for prefix, body, least in _SHAPES
)
