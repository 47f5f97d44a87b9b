"""A camera's frames, through Pillow: a file for each, or one TIFF with a page for each."""

import re
from collections.abc import Iterator
from functools import partial
from warnings import catch_warnings, simplefilter

import numpy as np
from PIL import Image, ImageSequence

from hhodmd_engine.readers.reading import Facts, Reading
from hhodmd_engine.readers.snapshots import Snapshot, join
from hhodmd_engine.readers.source import Source
from hhodmd_engine.runtime.arrays import Array
from hhodmd_engine.schema.errors import DataError, LimitError

_FORMATS = ("TIFF", "PNG", "JPEG", "BMP", "PPM")
_DESCRIPTION_TAG = 270
_COLOURS = ("red", "green", "blue")


def read(source: Source) -> Reading:
    return join(source, snapshots([source]))


def snapshots(files: list[Source]) -> Iterator[Snapshot]:
    files[0].refuse_options("a series of images", "shape", "key", "weights_key")
    names = None
    for file in files:
        with _opened(file) as image:
            interval = _imagej_interval(file, image)
            for page, frame in enumerate(ImageSequence.Iterator(image)):
                file.check_members(page)
                channels = _channels(file, frame)
                # Many programs save a grey picture in colour.
                names = names or (_COLOURS if (channels != channels[0]).any() else ("intensity",))
                if len(names) == 1 and len(channels) > 1:
                    channels = channels.mean(axis=0, keepdims=True, dtype=np.float32)
                yield Snapshot(
                    name=file.name,
                    fields=dict(zip(names, channels, strict=False)),
                    time=page * interval if interval and len(files) == 1 else None,
                    time_unit="s" if interval and len(files) == 1 else None,
                    describe=partial(Facts, notes=["Read as images, with their rows from the top down."]),
                )


def _opened(source: Source) -> Image.Image:
    try:
        with catch_warnings():
            simplefilter("error", Image.DecompressionBombWarning)
            return Image.open(source.path, formats=_FORMATS)
    except (Image.DecompressionBombWarning, Image.DecompressionBombError):
        raise LimitError(
            f"{source.name} has over {Image.MAX_IMAGE_PIXELS} pixels, which is the limit. Crop it."
        ) from None


def _channels(source: Source, frame: Image.Image) -> Array:
    """(channel, row, column)."""
    source.check_size(frame.width * frame.height * len(frame.getbands()))
    if len(frame.getbands()) > 1 and any(";16" in str(tile.args) for tile in getattr(frame, "tile", ())):
        raise DataError(
            f"{source.name} has 16 bits in each colour, and only 8 can be read. Save it in grey, or as .npy."
        )
    if frame.mode == "P" or len(frame.getbands()) > 1:
        return np.moveaxis(np.asarray(frame.convert("RGB")), -1, 0)
    return np.asarray(frame)[np.newaxis]


def _imagej_interval(source: Source, image: Image.Image) -> float | None:
    """The seconds between the frames of an ImageJ stack, whose pages must all be times."""
    description = str(getattr(image, "tag_v2", {}).get(_DESCRIPTION_TAG, ""))
    if not description.startswith("ImageJ"):
        return None
    stated = dict(re.findall(r"(\w+)=(\S+)", description))
    pages = getattr(image, "n_frames", 1)
    if int(stated.get("images", pages)) != pages or int(stated.get("frames", pages)) != pages or "channels" in stated:
        raise DataError(
            f"{source.name} is an ImageJ stack with channels or slices, or of over 4 GB. Save its frames as a sequence."
        )
    return float(stated["finterval"]) if "finterval" in stated and stated.get("tunit", "sec") == "sec" else None
