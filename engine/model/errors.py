"""Failures that are told to the user in one line."""


class CtxtopError(Exception):
    """Its message is all that the user needs."""

    exit_status = 1


class NotFound(CtxtopError):
    """What was asked for is not there."""


class Refused(CtxtopError):
    """Nothing was changed; the message says why and what to do next."""


class BadInput(CtxtopError):
    """Wrong usage, or a file that cannot be read."""

    exit_status = 2
