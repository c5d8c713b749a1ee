"""A figure counts only if the work behind it was done."""

import time


class WorkNotDoneError(Exception):
    pass


def require_equal(what, found, expected):
    if found != expected:
        raise WorkNotDoneError(f"{what}: expected {expected}, found {found}")


def require(condition, otherwise):
    if not condition:
        raise WorkNotDoneError(otherwise)


def wait_for(what, look, *, every=0.25, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        require(time.monotonic() < deadline, f"waited {seconds} s for {what}")
        time.sleep(every)
    return found
