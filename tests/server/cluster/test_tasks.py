import asyncio
from contextlib import suppress

import pytest

from cleanstretch.server.cluster.tasks import within


async def test_work_that_swallows_a_cancelling_still_ends():
    ended = []

    async def stubborn():
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(20)
        try:
            await asyncio.sleep(20)
        except asyncio.CancelledError:
            ended.append(True)
            raise

    with pytest.raises(TimeoutError):
        await within(0.01, stubborn)
    assert ended
