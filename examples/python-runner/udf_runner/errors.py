"""Failures, as the protocol names them."""

import contextlib
from collections.abc import Iterator


class UdfError(Exception):
    """Ends a call or a connection with one of the protocol's error codes."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def violation(message: str) -> UdfError:
    return UdfError("protocol_violation", message)


@contextlib.contextmanager
def failing_as(code: str, subject: str) -> Iterator[None]:
    """Gives `code` to every exception that does not have a code yet."""
    try:
        yield
    except UdfError:
        raise
    except Exception as error:
        raise UdfError(code, f"{subject}: {error!r}") from error
