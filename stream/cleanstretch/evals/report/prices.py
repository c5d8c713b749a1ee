"""What a model's tokens cost: by the policy, else by the list that comes with genai-prices. Nothing is fetched."""

import re
from functools import lru_cache
from typing import Literal

from cleanstretch.model.policy.policy import Policy
from cleanstretch.model.policy.release_gate import Price

_SAMPLE_TOKENS = 1000
"""Few enough to be under any tier for long prompts."""
_WITH_PROVIDER = re.compile(r"([\w-]+)[/:](.+)")


def price_of(
    policy: Policy, agent: str, model: str
) -> tuple[Price | None, Literal["policy", "genai-prices", ""]]:
    if price := policy.for_agent(agent)[1].gate.price(model):
        return price, "policy"
    price = _listed(model)
    return price, "genai-prices" if price else ""


@lru_cache(maxsize=1024)
def _listed(model: str) -> Price | None:
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=_SAMPLE_TOKENS, output_tokens=_SAMPLE_TOKENS)
    named = _WITH_PROVIDER.fullmatch(model)
    try:
        cost = calc_price(usage, named[2], provider_id=named[1]) if named else calc_price(usage, model)
    except (LookupError, ValueError):
        return None
    # The list gives a model whose price it lacks as free.
    scale = 1e6 / _SAMPLE_TOKENS
    price = Price(input=float(cost.input_price) * scale, output=float(cost.output_price) * scale)
    return price if cost.total_price else None
