import socket
import threading
from contextlib import contextmanager, suppress

from tests.stack.parts.server import HOST


@contextmanager
def relay_to(part, port=None):
    """Yields its URL and an event. Once that is set, it hangs up in place of passing on the next reply.

    `port()` says where each new connection goes, like a name that follows a primary.
    """
    lose_a_reply = threading.Event()

    def pump(source, target, replies):
        with suppress(OSError):
            while data := source.recv(65536):
                if replies and lose_a_reply.is_set():
                    lose_a_reply.clear()
                    break
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)
        source.close()

    def accept():
        with suppress(OSError):
            while True:
                client, server = (
                    listener.accept()[0],
                    socket.create_connection((HOST, port() if port else part.port)),
                )
                for ends in ((client, server, False), (server, client, True)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield part.url.replace(f":{part.port}", f":{listener.getsockname()[1]}"), lose_a_reply
