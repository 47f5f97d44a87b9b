"""The covariance of a long record, in time linear in its snapshots: subspace iteration on each variable."""

from functools import partial

import numpy as np

from hhodmd_engine.data.passes import Passes, Region, Report, reported
from hhodmd_engine.data.plan import LOW_RANKS
from hhodmd_engine.data.tensor import BLOCK_POINTS
from hhodmd_engine.runtime.arrays import Array, Reals
from hhodmd_engine.runtime.linalg import (
    GRAM_PRECISION,
    TINY,
    adjoint,
    gram,
    orthonormal_rows,
    single,
    squared_norms,
)
from hhodmd_engine.runtime.resources import Resources
from hhodmd_engine.runtime.threads import on_idle_cores
from hhodmd_engine.sketch.covariance import MIXTURES, LowRank
from hhodmd_engine.sketch.hashing import random_bits
from hhodmd_engine.sketch.spectra import fine_power, hides_a_peak
from hhodmd_engine.sketch.statistics import ROUND_OFF, Statistics

_SPARE = 8  # patterns of noise, by which the rank is known to be high enough
_CLEAR_OF_NOISE = 1.2
_PASSES = 3  # at each rank
_FURTHER_PASSES = 2  # at the highest, for a tone that is weaker than the patterns of noise
_SAMPLED_POINTS = 2048  # enough to turn random tests towards the leading patterns
_KEPT = 0.1  # of the tests, beside the weakest of their images on a sample
_DISTINCT = 1e-4


def low_rank_covariance(passes: Passes, statistics: Statistics, resources: Resources, report: Report) -> LowRank:
    """Raise the rank until the remainder is noise, with no pattern in space and no peak in its spectrum."""
    tensor = passes.tensor
    # Each variable is brought near 1, since single precision has a narrow range.
    scales = np.sqrt(statistics.fluctuation / (tensor.points * tensor.snapshot_count))
    scales = np.maximum(scales, ROUND_OFF * statistics.largest).clip(TINY**0.5)
    iteration = _Iteration(passes, resources, scales, report)
    in_noise = False
    for rank in LOW_RANKS:
        iteration.widen(rank)
        highest = rank == LOW_RANKS[-1]
        if sampled := highest and not in_noise and tensor.points > 2 * _SAMPLED_POINTS:
            iteration.sweep_a_sample()
        for number in range(1 + sampled, _PASSES + highest * _FURTHER_PASSES + 1):
            iteration.sweep(with_spectrum=in_noise)
            if not (in_noise := iteration.ends_in_noise()):
                if not highest or number >= _PASSES:
                    break
            elif number > 1 and not iteration.hides_a_peak():
                return iteration.time
    return iteration.time


class _Iteration:
    """X is each variable, centred and over its scale; Z = X @ tests^H are patterns in space; S are random signs.

    Single precision could not hold a fluctuation beside a large mean. So where the analysis keeps the mean, that is
    the last pattern, and is added to the rows afterwards.
    """

    def __init__(self, passes: Passes, resources: Resources, scales: Reals, report: Report) -> None:
        self._report, self._sweeps = report, 0
        self._passes, self._resources, self._scales = passes, resources, scales
        self._shape = passes.tensor.points, passes.tensor.snapshot_count
        self._tests, self._mixed = self._zeros(0), self._zeros(MIXTURES)  # the latter is S^H X
        self._power: Reals | None = None
        self._remainders, self._energies = np.zeros(len(scales)), np.zeros((len(scales), 0))
        self.time = LowRank(self._tests, precise=False)

    def widen(self, rank: int) -> None:
        before, self._tests = self._tests, self._zeros(rank)
        further = np.random.default_rng(rank).standard_normal((rank - before.shape[1], self._shape[1]))
        self._tests[:, : before.shape[1]], self._tests[:, before.shape[1] :] = before, further / self._shape[1] ** 0.5

    def sweep_a_sample(self) -> None:
        """Improve the tests on some of the points, which does for tests that are still random."""
        self._orthonormalise()
        images, variables = self._zeros(self._tests.shape[1]), np.arange(len(self._scales))
        given = self._tests, self._scales
        for region, part in reported(self._passes, _of_a_sample, variables, *given, report=self._report_progress):
            images[region.variables] += part
        self._sweeps += 1
        # What lives only at other points must stay in the tests.
        for tests, own in zip(self._tests, images, strict=True):
            tests *= _KEPT * np.sqrt(squared_norms(own).min()) + TINY**0.1
            tests += own

    def sweep(self, *, with_spectrum: bool) -> None:
        """Make one pass, which gives the covariance for these tests, and better tests. The spectrum is taken once."""
        tensor, (count, rank, snapshots) = self._passes.tensor, self._tests.shape
        if self._sweeps:  # the first are random, and so nearly orthonormal
            self._orthonormalise()
        images, overlaps = self._zeros(rank), np.zeros((count, rank + MIXTURES, rank), tensor.dtype)
        work, given = (
            partial(_products, first=not self._sweeps, spectrum=with_spectrum and self._power is None),
            (self._tests, self._scales),
        )
        for region, (in_time, in_space, power) in reported(
            self._passes, work, np.arange(count), *given, report=self._report_progress
        ):
            overlaps[region.variables] += in_space
            for variable, rows in zip(region.variables, in_time, strict=True):
                images[variable] += rows[:rank]
                self._mixed[variable, : len(rows) - rank] += rows[rank:]
            if power is not None:
                self._power = np.zeros((count, *power.shape[1:])) if self._power is None else self._power
                self._power[region.variables] += power
        self._sweeps += 1

        matrices = self._resources.zeros((count, rank + MIXTURES, snapshots), tensor.dtype)
        self.time, self._energies = LowRank(matrices, precise=False, points=tensor.points), np.empty((count, rank))
        for variable, rows in enumerate(matrices):
            along_mean = _split(images[variable], self._mixed[variable], overlaps[variable], rows)
            self._energies[variable] = np.linalg.eigvalsh(gram(adjoint(rows[:rank])))
            self._remainders[variable] = squared_norms(rows[rank:].ravel())
            if not tensor.center:
                rows[:rank] += along_mean[:, None]
            rows *= self._scales[variable]
            # Without what white noise gives every direction, weak patterns gain faster.
            shift = self._remainders[variable] / snapshots * max(1 - (snapshots / tensor.points) ** 0.5, 0) ** 2
            self._tests[variable] = images[variable] - np.float32(shift) * self._tests[variable]

    def ends_in_noise(self) -> bool:
        """Tell whether each variable's weakest patterns are within white noise's edge (Marchenko and Pastur)."""
        (points, snapshots), rank = self._shape, self._energies.shape[1]
        variances = self._remainders / ((points - rank) * (snapshots - rank))
        edges = _CLEAR_OF_NOISE * variances * (points**0.5 + snapshots**0.5) ** 2
        return bool((self._energies[:, _SPARE] <= edges)[self._unresolved].all())

    def hides_a_peak(self) -> bool:
        """Tell whether any variable's remainder, or their sum, has a spectral peak.

        Until the spectrum is taken, assume so.
        """
        if self._power is None:
            return True
        together = np.zeros((2, *self._power.shape[1:]))
        for variable in np.flatnonzero(self._unresolved):
            rows = self.time.leading.matrices[variable]
            leading = fine_power(rows - rows.mean(axis=1, keepdims=True)) / self._scales[variable] ** 2
            own = np.array([self._power[variable] - leading, leading]) / self._remainders[variable]
            if hides_a_peak(*own):
                return True
            together += own
        return hides_a_peak(*together)

    @property
    def _unresolved(self) -> Array:
        """Mark the variables whose remainder a Gram matrix could tell from round-off."""
        return np.asarray(self._remainders > GRAM_PRECISION**2 * self._energies[:, -1])

    def _orthonormalise(self) -> None:
        for variable, rows in enumerate(on_idle_cores(orthonormal_rows, self._tests)):
            self._tests[variable] = rows

    def _report_progress(self, done: float) -> None:
        self._report(1 - 0.5 ** (self._sweeps + done))  # how many passes it takes is not known ahead

    def _zeros(self, rows: int) -> Array:
        return self._resources.zeros((len(self._scales), rows, self._shape[1]), single(self._passes.tensor.dtype))


def _products(
    region: Region, tests: Array, scales: Reals, *, first: bool, spectrum: bool
) -> tuple[Array, Array, Reals | None]:
    """Return Z^H X, [Z S]^H Z and, if asked for, the spectrum. The first pass also gives S^H X, below Z^H X."""
    tensor, (count, rank, snapshots) = region.tensor, tests.shape
    in_time = np.zeros((count, rank + first * MIXTURES, snapshots), tests.dtype)
    in_space = np.zeros((count, rank + MIXTURES, rank), tensor.dtype)
    power: list[Reals | float] = [0.0] * count
    signs = _signs(random_bits(tensor, region.points))
    for members, tile, run, block in region.blocks(BLOCK_POINTS):
        means = tensor.means(block)
        centred = tensor.scaled(block, means, tile, scales[members], tests.dtype)
        means = tensor.weighted((means / scales[members, None])[..., None], tile, np.isnan(means))
        for place, (rows, mean) in enumerate(zip(centred, means, strict=True), members.start):
            patterns = np.hstack([rows @ adjoint(tests[place]), signs[run]])
            if not tensor.center:
                patterns[:, rank - 1 : rank] = mean
            in_time[place] += adjoint(patterns[:, : in_time.shape[1]]) @ rows
            patterns = patterns.astype(tensor.dtype)
            in_space[place] += adjoint(patterns) @ patterns[:, :rank]
            if spectrum:
                power[place] += fine_power(rows)
    return in_time, in_space, np.array(power) if spectrum else None


def _of_a_sample(region: Region, tests: Array, scales: Reals) -> Array:
    """Return Z^H X over a random sample of the points."""
    tensor, images = region.tensor, np.zeros_like(tests)
    chosen = (random_bits(tensor, region.points) >> np.uint64(MIXTURES)) % tensor.points < _SAMPLED_POINTS
    taken: list[list[Array]] = [[] for _ in tests]
    for members, tile, run, block in region.blocks(BLOCK_POINTS):
        centred = tensor.scaled(block, tensor.means(block), tile, scales[members], tests.dtype)
        for place, rows in enumerate(centred[:, chosen[run]], members.start):
            taken[place].append(rows)
    for place, rows in enumerate(map(np.vstack, taken)):
        images[place] = adjoint(rows @ adjoint(tests[place])) @ rows
    return images


def _signs(bits: Array) -> Array:
    """Return a sign for each point and mixture, from the point's random bits."""
    return np.asarray(
        (((bits[:, None] >> np.arange(MIXTURES, dtype=np.uint64)) & 1) - 0.5) * 2 / MIXTURES**0.5, np.float32
    )


def _split(images: Array, mixed: Array, overlaps: Array, rows: Array) -> Array:
    """Fill `rows` with X in an orthonormal basis of Z, and the mixtures of the rest. Return Z's last column in it."""
    rank = len(images)
    lengths = np.sqrt(overlaps[:rank].diagonal().real).clip(TINY**0.25)
    values, vectors = np.linalg.eigh(overlaps[:rank] / lengths / lengths[:, None])
    # Patterns that nearly repeat others would magnify the round-off of single precision.
    to_basis = vectors * np.where(values > _DISTINCT, values.clip(_DISTINCT) ** -0.5, 0) / lengths[:, None]
    np.matmul(adjoint(to_basis), images, out=rows[:rank])
    np.matmul(-overlaps[rank:] @ to_basis, rows[:rank], out=rows[rank:])
    rows[rank:] += mixed
    return np.asarray(adjoint(to_basis) @ overlaps[:rank, -1])
