"""The errors that reach a user."""


class CleanstretchError(Exception):
    """The base of all errors whose message names the cause, and can be shown without a traceback."""


class InputError(CleanstretchError):
    """Spans or a transcript that cannot be read."""


class TooLargeError(InputError):
    """Input past a stated limit."""


class PolicyError(CleanstretchError):
    """A policy that cannot be used."""


class StorageError(CleanstretchError):
    """The store cannot be read or written now. Nothing was half done, so trying again is safe."""


class NotFoundError(CleanstretchError):
    """No such run, finding or action."""


class RefusedError(CleanstretchError):
    """A request that is understood, but that the ledger's present state does not allow."""


class OverloadedError(CleanstretchError):
    """There is no room for more input now. Nothing was stored, so trying again is safe."""


class UngradableError(CleanstretchError):
    """A bug in this program or in a plug-in stopped one trace from being graded. Other traces are not affected."""

    def __init__(self, trace_id: str) -> None:
        super().__init__(f"The trace {trace_id} could not be graded.")
        self.trace_id = trace_id
