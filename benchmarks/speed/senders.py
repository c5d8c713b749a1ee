"""Many senders in one thread, on connections that stay open. It costs little, since it shares the server's cores."""

import asyncio
import time
from urllib.parse import urlsplit

from benchmarks.speed.checks import require_equal

_HEAD = b"POST /v1/traces HTTP/1.1\r\nHost: %s\r\nContent-Type: application/x-protobuf\r\nContent-Length: %d\r\n\r\n"


def send_all(url, senders, spans_a_second=None):
    """Each of `senders` is an iterator of requests. Returns when each was acknowledged, with its spans.

    A sender waits for each answer. With a rate, they also keep to one schedule between them.
    """
    address, acknowledged = urlsplit(url), []
    due = time.monotonic()

    async def send(requests):
        nonlocal due
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        for request in requests:
            if spans_a_second:
                due += request.spans / spans_a_second
                await asyncio.sleep(due - time.monotonic())
            while True:
                writer.write(_HEAD % (address.netloc.encode(), len(request.body)) + request.body)
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(head.lower().split(b"content-length:")[1].split()[0]))
                if head[9:12] != b"503":
                    break
                await asyncio.sleep(1)
            require_equal("the answer to an export", (head[9:12], body), (b"200", b""))
            acknowledged.append((time.monotonic(), request.spans))
        writer.close()

    async def together():
        await asyncio.gather(*map(send, senders))

    asyncio.run(together())
    return acknowledged
