"""WAV recordings, through SciPy. Each channel is a variable, in the file's own counts."""

from warnings import catch_warnings

import numpy as np
from scipy.io import wavfile

from hhodmd_engine.readers.reading import Facts, Mapped, Reading
from hhodmd_engine.readers.signatures import head
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.values import blocks_of, write_values


def read(source: Source) -> Reading:
    source.refuse_options("a WAV file", "key", "times_key", "weights_key", "shape")
    start = head(source.path)
    if not start.startswith(b"RF64"):  # SciPy only warns of a short file
        source.check_length(int.from_bytes(start[4:8], "big" if start.startswith(b"RIFX") else "little"))
    with catch_warnings(action="ignore", category=wavfile.WavFileWarning):  # of chunks that hold no sound
        try:
            rate, samples = wavfile.read(source.path, mmap=True)
        except ValueError:  # samples of 24 bits cannot be mapped
            rate, samples = wavfile.read(source.path)
    shape = (len(samples), 1 if samples.ndim == 1 else samples.shape[1])
    if isinstance(samples, np.memmap) and samples.offset % samples.itemsize == 0:
        values = Mapped.of(source.path, samples.offset, shape, samples.dtype)
    else:
        values = write_values(source, blocks_of(samples), shape, samples.dtype)
    facts = Facts(
        notes=[f"Read as WAV, with {rate} samples a second of {samples.dtype.name}."],
        axes=(0, 1),
        names=[f"channel_{number}" for number in range(1, shape[1] + 1)],
        times=np.arange(len(samples), dtype=float) / rate,
        time_unit="s",
    )
    return Reading(values, facts)
