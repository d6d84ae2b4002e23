"""The errors that callers may catch. Each message says what is wrong and what to do."""


class StreamrankError(Exception):
    """The base of every error that streamrank raises on purpose."""


class SettingError(StreamrankError, ValueError):
    """A setting or an argument is invalid, or does not fit the records."""


class EventError(StreamrankError, ValueError):
    """An event is invalid, and has not been counted."""


class StateError(StreamrankError):
    """Saved state cannot be written or read, or does not belong with these settings."""


class CursorError(StreamrankError):
    """A cursor is unknown, has expired, or has come to the end of what a frozen copy holds."""
