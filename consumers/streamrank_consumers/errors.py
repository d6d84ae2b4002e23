"""Kept apart so that the command line can catch it without importing anything heavy."""


class SourceError(Exception):
    """A log cannot be read, or no longer holds records that have not been read."""
