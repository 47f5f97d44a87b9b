"""Power spectra summed over space, which the covariance in time holds in full."""

from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.runtime.blocked import at, over_runs, runs
from hhodmd_engine.runtime.fourier import fast_length_within, padded, transform, unitary_transform
from hhodmd_engine.runtime.linalg import TINY, single, squared_norms
from hhodmd_engine.runtime.threads import on_idle_cores
from hhodmd_engine.sketch.covariance import Covariance, Triangles

_BATCH_ENTRIES = 2**19
_ENOUGH_BINS = 8192
_LONGEST_PIECE = 2**15  # snapshots. Longer transforms are slower, and tell no more of whether a row is white
_FORESEEN = 0.1  # of the variance
_MISSED = 0.2  # of a peak that some patterns hold, which they may leave
_POOLED = 4  # bins that make one of the next width
_FEWEST_BINS = 32  # to either side, that tell a background
FALSE_ALARM = 0.01  # the chance that noise alone passes for a tone, anywhere in one spectrum


def hann(length: int) -> Reals:
    rising = np.sin(np.arange(0.5, (length + 1) // 2) * (np.pi / length)) ** 2
    return np.concatenate([rising, rising[: length // 2][::-1]])


def periodograms(covariance: Covariance, variables: Indices, start: int, taper: Reals, size: int) -> Reals:
    """Return the power (variable, frequency) of one window less its own mean.

    White noise gives the same level for any taper.
    """
    taper = (taper / np.linalg.norm(taper)).astype(covariance.matrices.real.dtype)
    window, to_mean = slice(start, start + len(taper)), taper / taper.sum()
    if isinstance(covariance, Triangles):
        return np.concatenate([_of_rows(rows, taper, to_mean, size) for rows in covariance.batches(variables, window)])

    # A periodogram is the transform of the tapered sums along the diagonals. A view that steps down the diagonal
    # turns those into columns; where its rows run past the window, the weights are zero.
    weights = (taper[:, None] * sliding_window_view(np.pad(taper, (0, len(taper) - 1)), len(taper)))[:-1]
    lags, across = np.empty((2, len(variables), len(taper)), covariance.matrices.dtype)
    for place, variable in enumerate(variables):
        block = covariance.matrices[variable, window, window]
        diagonals = as_strided(block, weights.shape, (sum(block.strides), block.strides[1]))
        np.einsum("il,il->l", diagonals, weights, out=lags[place])
        lags[place, 0] = (lags[place, 0] + block[-1, -1] * taper[-1] ** 2) / 2
        across[place] = to_mean @ block
    of_taper = transform(taper.astype(lags.dtype), size)
    with_mean = transform(lags, size) - transform(across * taper, size) * of_taper.conj()
    return np.asarray(
        np.maximum(2 * with_mean.real + (across @ to_mean).real[:, None] * np.abs(of_taper) ** 2, 0), float
    )


def _of_rows(rows: Array, taper: Reals, to_mean: Reals, size: int) -> Reals:
    """Sum the rows' periodograms. Long transforms are taken in single precision, in half the time."""
    total: Reals | float = 0.0
    for some in batches(np.arange(rows.shape[1]), len(rows) * size):
        part = rows[:, some[0] : some[-1] + 1]
        part = part - (part @ to_mean)[..., None]
        part *= taper
        scales = np.sqrt(squared_norms(part).sum(axis=1, dtype=float) / size + TINY)[:, None]
        windows = np.empty((*part.shape[:2], size), single(part.dtype) if size > _ENOUGH_BINS else part.dtype)
        np.multiply(part, 1 / scales[..., None], out=windows[..., : len(taper)], casting="same_kind")
        windows[..., len(taper) :] = 0
        power = np.abs(unitary_transform(windows))
        power = np.einsum("vrf,vrf->vf", power, power) * (scales**2 * size)
        total = np.add(power, total, out=power)
    return np.asarray(total)


def in_single(rows: Array) -> tuple[Array, float]:
    """Return the rows over their RMS, in single precision, whose transforms take half the time; and that RMS."""
    scale = float(np.sqrt(squared_norms(rows).sum() / rows.shape[1] + TINY))
    small = np.empty(rows.shape, single(rows.dtype))
    over_runs(lambda part: np.multiply(at(rows, part), 1 / scale, out=small[:, part], casting="same_kind"), runs(rows))
    return small, scale


def running_median(power: Reals, reach: int) -> Reals:
    """Take the median over `reach` bins to either side along the last axis, which removes a spectrum's lines."""
    # Among many bins, it is enough that each counts in one median.
    count, step = power.shape[-1], 2 * reach if power.shape[-1] > _ENOUGH_BINS else max(reach // 2, 1)
    width = min(2 * reach + 1, count)
    centres = np.arange(0, count + step, step)
    windows = sliding_window_view(power, width, axis=-1)[..., np.clip(centres - reach, 0, count - width), :]
    windows.sort()  # faster than a partition, for so few
    medians = windows[..., width // 2].copy()
    shares = (np.arange(step) / step).astype(power.dtype)
    between = np.stack([medians[..., :-1], medians[..., 1:]], axis=-1) @ np.array([1 - shares, shares])
    return np.asarray(between.reshape(*power.shape[:-1], -1)[..., :count])


def chance_margin(one: Reals, other: Reals) -> Reals:
    """Return the factor (variable, 1) over its median that a spectrum of noise exceeds only as a false alarm.

    The cube root of a chi-squared variate is nearly normal (Wilson and Hilferty). Its spread depends on how many
    independent points were summed, so it is measured, between two spectra that would differ only by chance.
    """
    normal, bins, (one, other) = NormalDist(), one.shape[1], (thinned(one), thinned(other))
    ratio = np.cbrt(quantile((np.minimum(one, other) + TINY) / (np.maximum(one, other) + TINY), 0.5))
    spread = (1 - ratio) / (1 + ratio) * 2**0.5 / normal.inv_cdf(0.75)
    return np.asarray((1 + spread * normal.inv_cdf(1 - FALSE_ALARM / 10 / bins)) ** 3)


def quantile(values: Reals, share: float) -> Reals:
    """Return each row's quantile as a column. NumPy's own takes five times as long, since it parts them thrice."""
    below, fraction = divmod(share * (values.shape[1] - 1), 1)
    parted = np.partition(values, int(below), axis=1)[:, int(below) :]
    return np.asarray((1 - fraction) * parted[:, :1] + fraction * parted[:, fraction > 0 :].min(axis=1, keepdims=True))


def thinned(spectra: Reals) -> Reals:
    """Keep just enough of the bins to estimate a quantile."""
    return spectra[:, :: 1 + spectra.shape[1] // _ENOUGH_BINS]


def cell_edges(grid: Reals, resolving_power: int) -> Indices:
    """Return the first bin of each cell.

    Cells are one bin wide at low frequencies, and widen with the frequency above.
    """
    bins = np.abs(grid) / (grid[1] - grid[0]) / resolving_power
    cells = np.sign(grid) * np.round(resolving_power * np.where(bins > 1, 1 + np.log(np.maximum(bins, 1)), bins))
    return np.flatnonzero(np.diff(cells, prepend=np.nan))


def cell_centres(grid: Reals, edges: Indices) -> Reals:
    return np.asarray(np.add.reduceat(grid, edges) / np.diff(edges, append=len(grid)))


def batches(variables: Indices, size: int) -> list[Indices]:
    """Split the variables into batches whose spectra of this size stay small."""
    return np.array_split(variables, min(len(variables), -(-len(variables) * size // _BATCH_ENTRIES)))


def summed_power(rows: Array, size: int) -> Reals:
    """Return the power of the unitary transforms at this padded size, summed over the rows."""

    def of_rows(some: Indices) -> Reals:
        return np.asarray(np.square(np.abs(unitary_transform(padded(rows[some[0] : some[-1] + 1], size)))).sum(axis=0))

    total = np.zeros(size if np.iscomplexobj(rows) else size // 2 + 1)
    for power in on_idle_cores(of_rows, batches(np.arange(len(rows)), size)):
        total += power
    return total


def largest(values: Reals, count: int) -> Indices:
    """Return the indices of the `count` largest values, from the largest down."""
    places = (
        np.flatnonzero(values >= np.partition(values, -count)[-count])
        if len(values) > count
        else np.arange(len(values))
    )
    return places[np.argsort(-values[places], kind="stable")[:count]]


def fine_power(rows: Array) -> Reals:
    """Return the rows' summed power (2, frequency) at each bin and halfway to the next, where a tone would split."""
    if len(rows) > 1 and rows.size > _BATCH_ENTRIES:
        return np.add(*on_idle_cores(fine_power, np.array_split(rows, 2)))
    values = unitary_transform(rows[:, : fast_length_within(rows.shape[1])])
    parts = np.ascontiguousarray(values).view(values.real.dtype)
    power, across = (np.einsum("ij,ij->j", parts[:, : parts.shape[1] - step], parts[:, step:]) for step in (0, 2))
    power, across = power[::2] + power[1::2], across[::2] + across[1::2]
    return np.array([power[:-1], (power[:-1] + power[1:]) / 2 - across], float)


def hides_a_peak(power: Reals, held: Reals) -> bool:
    """Tell whether the `fine_power` that some patterns leave has a peak of any width that is not theirs, `held`."""
    power, width = np.maximum(power, 0), 1
    chance = chance_margin(power, np.roll(power, 2, axis=1)) - 1
    while power.shape[1] > _FEWEST_BINS:
        level, their_level = running_median(power, _FEWEST_BINS), running_median(held, _FEWEST_BINS)
        left, theirs = power - level, held - their_level
        clear = left > chance * level / np.sqrt(width)
        if width == 1:  # the patterns take a part of a faint tone with them, which counts but on a strong one's skirt
            own, joint = np.median(np.abs([left, left + theirs]), axis=(1, 2)).astype(float)
            stands_out = (left + theirs) * (own / max(own, joint, TINY)) > chance * level
            clear |= stands_out & (theirs < left) & (their_level < level / 2)
        if (clear & (left > _MISSED * theirs))[:, 1:].any():
            return True
        power, held, width = _pooled(power), _pooled(held), width * _POOLED
    return False


def is_white(row: Array) -> bool:
    """Tell whether a row's past says little of its next value, by Kolmogorov's formula for the prediction error."""
    length = fast_length_within(len(row) // -(-len(row) // _LONGEST_PIECE))
    pieces = len(row) // length
    power = summed_power(in_single(row[: pieces * length].reshape(pieces, length))[0], length) + TINY
    power = np.delete(power, [length // 2 * np.iscomplexobj(row), -1]) if pieces == 1 else power  # it has no mean
    by_chance = np.euler_gamma + np.log(pieces) - np.sum(1 / np.arange(1, pieces))  # in the mean of their logarithms
    told = np.log(power.mean()) - np.log(power).mean() - by_chance
    return bool(told < _FORESEEN + 3 / np.sqrt(pieces * len(power)))  # the latter is beyond chance


def is_mostly_lines(rows: Array) -> bool:
    """Tell whether over half the rows' energy stands well above the running median of their spectrum."""
    power = fine_power(in_single(rows)[0])[0]
    return bool(np.maximum(power - 3 * running_median(power, _FEWEST_BINS), 0).sum() > power.sum() / 2)


def _pooled(power: Reals) -> Reals:
    return np.asarray(power[:, : power.shape[1] // _POOLED * _POOLED].reshape(2, -1, _POOLED).sum(axis=-1))
