"""The `agent_runs` fixture. pytest loads this in every project that has cleanstretch, so it imports nothing else."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from cleanstretch.evals.agent_runs import AgentRuns


@pytest.fixture
def agent_runs() -> Iterator["AgentRuns"]:
    """Collects the spans that the test produces. `assert_clean(policy)` and `receipts(policy)` grade them."""
    from cleanstretch.evals.agent_runs import collecting

    with collecting() as runs:
        yield runs
