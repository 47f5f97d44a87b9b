"""Files and folders as a lab has them, read into datasets. Each format's library is imported only when needed."""

from hhodmd_engine.readers.limits import ReadLimits
from hhodmd_engine.readers.local import read
from hhodmd_engine.readers.prepared import open_prepared, prepare
from hhodmd_engine.readers.signatures import needs_conversion

__all__ = ["ReadLimits", "needs_conversion", "open_prepared", "prepare", "read"]
