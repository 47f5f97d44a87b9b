"""Noise-driven modes that share one peak of the summed spectrum, but not their spatial pattern."""

import numpy as np

from hhodmd_engine.oscillations.background import Spectrum
from hhodmd_engine.oscillations.kinds import SIGNIFICANT, Estimate, Peak
from hhodmd_engine.oscillations.tones import in_bins
from hhodmd_engine.runtime.arrays import Array
from hhodmd_engine.runtime.linalg import adjoint, unit_rows

_WEAKEST = 0.1  # a pattern with less of the leading one's energy hardly moves its estimate
_MOST_PATTERNS = 3  # more than these are a turbulent continuum


def resonances_apart(rows: Array, spectrum: Spectrum, band: slice, joint: Estimate) -> list[Estimate]:
    """The modes of the peak's patterns if each has its own frequency, or else the `joint` one."""
    (centre,), (half_width,) = in_bins(np.array([joint.log_mu]), rows.shape[1])
    near = np.abs(spectrum.bins[band] - centre) < 4 * half_width + 3
    values, bins = spectrum.values[:, band][:, near], spectrum.bins[band][near]
    left, sigma, right = np.linalg.svd(values, full_matrices=False)
    count = int((sigma**2 > _WEAKEST * sigma[0] ** 2).sum())
    if not 1 < count <= _MOST_PATTERNS:
        return [joint]
    # Independent modes are uncorrelated at every frequency, so also when each bin is weighted by its own.
    centres, rotation = np.linalg.eigh((right[:count] * bins) @ adjoint(right[:count]))
    patterns, none = unit_rows(adjoint(rotation) @ adjoint(left[:, :count] / sigma[:count])), np.zeros(0, complex)
    found = []
    for pattern, own_centre in zip(patterns, centres, strict=True):
        peak = Peak(pattern @ rows, band, float(own_centre), float(half_width), none, none)
        own = peak.explained(Spectrum((pattern @ spectrum.values)[np.newaxis], spectrum.bins), [])
        if own and own.kind == "noise-driven":
            found.append(own)
    angles, errors = np.array([[each.log_mu.imag, each.angle_std] for each in found]).reshape(-1, 2).T
    # The patterns were chosen to part the frequencies, so chance parts them further than usual.
    apart = np.abs(np.diff(angles)) > 2 * SIGNIFICANT * np.hypot(errors[1:], errors[:-1])
    return found if len(found) > 1 and apart.all() else [joint]
