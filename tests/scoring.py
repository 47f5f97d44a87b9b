"""How a result compares with a known answer. The tests and the benchmarks share this."""

from dataclasses import dataclass, field
from math import comb

import numpy as np

from hhodmd_engine import analyze
from tests import more_truth
from tests.truth import DT


def adjusted_rand_index(one, other):
    labels = np.array([one, other])
    both, first, second = (
        sum(comb(size, 2) for size in np.unique(part, axis=1, return_counts=True)[1])
        for part in (labels, labels[:1], labels[1:])
    )
    by_chance, most = first * second / comb(labels.shape[1], 2), (first + second) / 2
    return 1.0 if most == by_chance else (both - by_chance) / (most - by_chance)


def labels_of(result):
    return [variable.cluster for variable in result.summary().variables.values()]


def group_score(family, seed):
    tensor, labels = more_truth.groups(family, seed)
    return adjusted_rand_index(labels_of(analyze(tensor, dt=DT, variable_axis=0)), labels)


@dataclass
class SignalScore:
    """Over some seeds of a family. Errors are in units of the family's tolerance."""

    right: list = field(default_factory=list)  # every oscillation was found, with its kind; or none, if there is none
    extra: list = field(default_factory=list)
    errors: dict = field(default_factory=dict)
    covered: list = field(default_factory=list)  # the truth lay within two standard errors

    @property
    def worst_median_error(self):
        return max((np.median(errors) for errors in self.errors.values()), default=0)

    def add(self, result, expected):
        found = result.summary().oscillations
        self.extra.append(len(found) > len(expected))
        kinds = [self._compare(result, found, each) for each in expected] if found else []
        self.right.append(all(kinds) and bool(found) == bool(expected))

    def _compare(self, result, found, truth):
        own = min(found, key=lambda each: abs(each.frequency - truth.frequency) + 5 * (each.kind != truth.kind))
        misses = abs(own.frequency - truth.frequency), abs(own.growth_rate - truth.growth_rate)
        self.covered += [misses[0] < 2 * own.frequency_std, misses[1] < 2 * own.growth_rate_std]
        errors = {"frequency": misses[0] / truth.frequency_error}
        if truth.growth_error:
            errors["growth"] = misses[1] / truth.growth_error
        if truth.amplitude:
            errors["amplitude"] = abs(own.amplitudes["v0"] / truth.amplitude - 1) / 0.05
        if truth.phase:
            errors["phase"] = abs(result.transfer("v1", "v0", truth.frequency).phase - truth.phase) / 3
        for name, error in errors.items():
            self.errors.setdefault(name, []).append(error)
        return own.kind == truth.kind and errors["frequency"] < 10


def signal_score(family, seeds):
    score = SignalScore()
    for seed in seeds:
        tensor, expected = more_truth.signal(family, seed)
        score.add(analyze(tensor, dt=DT, variable_axis=0), expected)
    return score
