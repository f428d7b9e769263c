"""Errors whose message is meant for the user, without a traceback."""


class InputError(ValueError):
    """A frame, file or setting cannot be used. The message names the cause."""


class ModelError(InputError):
    """A model or an adaptation state is damaged, too large or made for another base model."""


class MissingExtraError(InputError):
    """An optional package is needed. The message says what to install."""
