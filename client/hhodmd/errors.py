"""What can go wrong only between a client and a server. Each is an HhodmdError, like the server's own refusals."""

from hhodmd_engine.schema.errors import HhodmdError


class Unreachable(HhodmdError):
    """No hhodmd server answered, even after retrying."""


class JobCancelled(HhodmdError):
    """The awaited job was cancelled."""


class WaitTimeout(HhodmdError, TimeoutError):
    """The job has not finished yet. It goes on, and may be awaited again."""
