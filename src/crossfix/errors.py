"""Mistakes that a user can put right. Each message names the cause and the remedy."""


class CrossfixError(Exception):
    """Base of every error that crossfix raises on purpose."""


class ArchiveError(CrossfixError):
    """An archive cannot be made, read or added to."""


class FingerprintError(CrossfixError):
    """A photo's stored fingerprint cannot be read."""


class ConflictError(CrossfixError):
    """Somebody else got there first, or a record is not in the state that a change needs."""


class GalleryError(CrossfixError):
    """A gallery is missing, unfinished, or does not suit the request."""


class ImageError(CrossfixError):
    """A picture cannot be read."""


class MapError(CrossfixError):
    """A map cannot be read, or does not hold the name that was asked for."""


class ModelError(CrossfixError):
    """A model cannot be found or used."""


class OutputError(CrossfixError):
    """A result cannot be written where or how it was asked for."""


class PositionError(CrossfixError):
    """A position, distance or area cannot be understood."""


class ReviewError(CrossfixError):
    """An expert review cannot be started, read back or merged."""


class ServiceError(CrossfixError):
    """A server cannot be reached, or refuses a request."""


class TableError(CrossfixError):
    """A table cannot be read, or lacks what the command needs."""
