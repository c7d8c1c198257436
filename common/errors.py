"""Errors that are the input's fault, not the program's. Each reads as one line."""


class BatchmateError(Exception):
    """Something the user can put right. The command line prints it without a traceback."""


class PositionError(BatchmateError, ValueError):
    """A FEN cannot be read, or a move is not legal."""


class OptionError(BatchmateError, ValueError):
    """An option or argument has a value that it cannot take."""


class ModelError(BatchmateError):
    """A network file cannot be used, or its provider cannot run it."""


class DataError(BatchmateError):
    """A data file is damaged, or is not what its name says."""


class JobError(BatchmateError):
    """A long job cannot start, resume or go on."""


def explain(error: BaseException) -> str:
    """For a program that must go on. An error that is not ours is named by its type too."""
    return str(error) if isinstance(error, BatchmateError) else repr(error)
