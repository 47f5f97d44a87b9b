"""From a file to a dataset, for the user's own files and for uploads alike."""

import numpy as np

from hhodmd_engine.data.dataset import Dataset
from hhodmd_engine.readers.missing import completed
from hhodmd_engine.readers.reading import Mapped
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.timing import IGNORE_TIMES


def load(source: Source) -> tuple[Dataset, Mapped]:
    """The dataset, and where its values lie."""
    description = source.description
    if description.times_key == IGNORE_TIMES:
        source = source.described(times_key=None)
    reading = source.read()
    dataset = reading.facts.dataset(reading.values.array, description)
    if reading.is_plain_array:
        return dataset, reading.values.viewed(np.asarray(dataset.values))
    return completed(source, reading, dataset)
