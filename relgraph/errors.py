"""The error that a user can put right."""


class InputError(ValueError):
    """Bad input or settings. The message names the cause, and the command line shows it without a traceback."""
