"""When and at which frequencies each variable moves, and how far apart two such signatures are."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.runtime.fourier import fast_length, frequencies
from hhodmd_engine.runtime.linalg import TINY, squared_norms
from hhodmd_engine.runtime.tiling import tile_shape, tiles
from hhodmd_engine.sketch.covariance import Covariance
from hhodmd_engine.sketch.spectra import (
    batches,
    cell_centres,
    cell_edges,
    chance_margin,
    hann,
    periodograms,
    quantile,
    running_median,
    thinned,
)

_FAINTEST = 1e-6  # power below this share of a variable's strongest counts for ever less
_FLOOR = np.float32(np.log10(_FAINTEST) / 2)
_ROUND_OFF = 1e-14  # of a variable's energy: power that a Gram matrix cannot tell from none
_LINE_WIDTH = 2  # of a tone under a Hann taper, in bins, either side of its peak
_REACH = 12  # in bins: what is narrower than this is a line, and the rest is continuum
_RESOLVING_POWER = 100  # frequencies closer than one part in this are one
_PADDED_UP_TO = 4096  # snapshots
_CACHED_CELLS = 2**16
PARTS = ("", "early in the record", "in the middle of the record", "late in the record")


@dataclass(frozen=True, eq=False)
class Signatures:
    """Bounds on each variable's amplitude, (variable, cell), in decades below its strongest.

    A cell is a frequency in the whole record or in one of three halves. Noise widens the bounds, and never moves them.
    """

    low: Array
    high: Array

    def __getitem__(self, chosen: Array) -> Self:
        return type(self)(self.low[chosen], self.high[chosen])

    def __len__(self) -> int:
        return len(self.low)

    @property
    def noise_only(self) -> Array:
        """Mark the variables in which nothing stands out from white noise."""
        return np.asarray(self.low.max(axis=1) <= _FLOOR)

    def distances(self, others: "Signatures | None" = None) -> Reals:
        """Return how many decades the ratio of two variables' amplitudes must vary over the cells, for each pair.

        This is Hilbert's projective distance, to which units make no difference. Bounds alone would put noise near
        everything, so it is put as far from the rest as can be.
        """
        above = self._excess(others or self)
        distances = np.maximum(above + (others._excess(self) if others else above).T, 0)
        return np.where(self.noise_only[:, None] == (others or self).noise_only, distances, -2.0 * _FLOOR)

    def mean_distances(self) -> Reals:
        """Return the RMS gap between each pair's bounds, which is steadier where there are no distinct groups."""
        gaps = self._of_pairs(self, lambda excess: squared_norms(excess.clip(0, np.inf, out=excess)))
        return np.asarray(np.sqrt((gaps + gaps.T) / self.low.shape[1]))

    def _excess(self, others: "Signatures") -> Reals:
        return self._of_pairs(others, lambda excess: excess.max(axis=-1))

    def _of_pairs(self, others: "Signatures", over_cells: Callable[[Array], Array]) -> Reals:
        """Reduce, for each pair, how far these lower bounds lie above the others' upper ones."""
        found = np.empty((len(self), len(others)))
        whole, at_once = (slice(0, len(self)), slice(0, len(others))), max(_CACHED_CELLS // self.low.shape[1], 1)
        for mine, theirs in tiles(whole, tile_shape(found.shape, at_once, (1, 1))):
            found[mine, theirs] = over_cells(self.low[mine, None] - others.high[theirs])
        return found


@dataclass(frozen=True, eq=False)
class Spectrogram:
    signatures: Signatures
    frequencies: Reals  # (cell,), in cycles per snapshot
    parts: Indices  # (cell,): an index into PARTS
    resolution: float  # the frequency of about one period in the record


def spectrogram(time: Covariance, variables: Indices, outliers: Indices, window: slice = slice(None)) -> Spectrogram:
    start, stop, _ = window.indices(time.columns)
    length, real = stop - start, time.real
    half = max(length // 2, min(length, 4 * _LINE_WIDTH))
    windows = [(start, length), *((start + (length - half) * place // 2, half) for place in range(3))]
    # Between two bins a tone loses the same share in every variable, so padding matters only where cells are few.
    padding = 1 if length > _PADDED_UP_TO else 2
    sizes = [fast_length(padding * span) for _, span in windows]
    cells = {size: _cells(frequencies(size, real=real)) for size in set(sizes)}
    edges, centres = ([cells[size][which] for size in sizes] for which in range(2))
    # Without a floor, the scatter of round-off would be taken for that of noise. TINY is zero in single precision.
    floors = _ROUND_OFF * time.energies().astype(float)[:, None] + TINY

    tapers = [hann(span) for _, span in windows]
    for (first, span), taper in zip(windows, tapers, strict=True):
        taper[outliers[(first <= outliers) & (outliers < first + span)] - first] = 0

    def of_batch(batch: Indices) -> tuple[Array, Array]:
        spectra = [
            (periodograms(time, batch, first, taper, size) / floors[batch]).astype(np.float32).clip(1, np.inf)
            for (first, _), taper, size in zip(windows, tapers, sizes, strict=True)
        ]
        return _bounds(spectra, edges, centres, padding)

    low, high = map(np.concatenate, zip(*map(of_batch, batches(variables, sizes[0])), strict=True))
    parts = np.repeat(np.arange(len(windows)), [len(at) for at in edges])
    return Spectrogram(Signatures(low, high), np.concatenate(centres), parts, padding / sizes[0])


def _cells(grid: Reals) -> tuple[Array, Array]:
    edges = cell_edges(grid, _RESOLVING_POWER)
    return edges, cell_centres(grid, edges)


def _bounds(spectra: list[Reals], edges: list[Indices], centres: list[Reals], padding: int) -> tuple[Array, Array]:
    """Return lower and upper bounds on each cell's amplitude, in decades.

    Each spectrum is a smooth continuum plus lines. Only a line that chance cannot explain is certain.
    """
    # Noise differs both from one frequency to the next and from one time to the next. Harmonics and transients do not.
    every, width = np.hstack(spectra), padding * _LINE_WIDTH
    margin = np.minimum(chance_margin(every, np.roll(every, width, axis=1)), chance_margin(*spectra[-2:]))
    continua = [running_median(power, padding * _REACH) for power in spectra]
    white = margin * quantile(thinned(np.hstack(continua)), 0.15)
    certain, possible, beneath = [], [], []
    for power, continuum, at in zip(spectra, continua, edges, strict=True):
        certain.append(_pooled(continuum + (power - margin * continuum).clip(0, np.inf), at))
        possible.append(_pooled(np.maximum(power, continuum), at))
        beneath.append(np.minimum(possible[-1], margin * _pooled(power, at)))
    noise = np.maximum(white, margin * _background(beneath, centres, width))
    # It is dynamics if nothing stands out from it, or if a tone does whose harmonics would merge into such a slope.
    clear, cells = np.hstack(certain) > 2 * noise, np.abs(centres[0]) / np.diff(centres[0]).min()
    strongest = np.where(clear[:, : len(cells)], possible[0], 0).argmax(axis=1)
    noise = np.where((clear.any(axis=1) & (cells[strongest] > 2 * width))[:, None], noise, white)
    low, high = np.maximum(np.hstack(certain) - noise, 0), np.hstack(possible) + noise
    peaks = np.maximum(np.hstack(possible).max(axis=1, keepdims=True), TINY)
    low_decades, high_decades = (np.log10(bound / peaks + _FAINTEST).astype(np.float32) / 2 for bound in (low, high))
    return low_decades, high_decades


def _background(spectra: list[Reals], centres: list[Reals], width: int) -> Reals:
    """Return each cell's red noise: the power that is in all parts of the record and never rises with frequency."""
    cells = np.concatenate(centres)
    background = np.full((len(spectra[0]), len(cells)), np.inf)
    for power, own in zip(spectra, centres, strict=True):
        zero = int(np.abs(own).argmin())
        # The window's mean has taken the power of the lowest cells.
        falling = power.copy()
        for side in (falling[:, zero:], falling[:, zero::-1]):
            side[:, :width] = side[:, :width].max(axis=1, keepdims=True)
            np.minimum.accumulate(side, axis=1, out=side)
        np.minimum(background, falling[:, np.searchsorted((own[1:] + own[:-1]) / 2, cells)], out=background)
    return background


def _pooled(power: Reals, edges: Indices) -> Reals:
    """Take the maximum over each cell and its two neighbours, which fills the nulls between a taper's side lobes."""
    cells = np.pad(np.maximum.reduceat(power, edges, axis=1), ((0, 0), (1, 1)))
    return np.asarray(np.maximum(cells[:, 1:-1], np.maximum(cells[:, 2:], cells[:, :-2])))
