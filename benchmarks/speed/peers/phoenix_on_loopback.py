"""`phoenix serve` without its gRPC receiver, which would listen on every interface whatever the host."""

from phoenix.server import app
from phoenix.server.main import main

receiver = app.GrpcServer
app.GrpcServer = lambda *arguments, **options: receiver(*arguments, **options | {"disabled": True})

if __name__ == "__main__":
    main()
