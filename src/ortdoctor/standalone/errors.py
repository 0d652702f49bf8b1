"""Those of ortdoctor's exceptions that are also raised where it is not installed."""


class OrtdoctorError(Exception):
    """Base class of every error here."""


class InputError(OrtdoctorError, ValueError):
    """The caller's input or usage is wrong, and the message says how. The command line exits 2."""


class Cancelled(OrtdoctorError):
    """The user stopped the work, or declined it. Nothing was left half done."""
