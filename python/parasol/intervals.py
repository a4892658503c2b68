"""Confidence intervals over seeds, by Student's t. Nothing is ever dropped: if one value is missing
or infinite, the whole interval is NaN."""

import math
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from parasol.errors import InputError

BySeed = Mapping[int, float] | Iterable[tuple[int, float]]


@dataclass(frozen=True)
class Interval:
    """With a single value, the ends are NaN."""

    mean: float = math.nan
    low: float = math.nan
    high: float = math.nan
    paired: bool = False


def t_quantile(confidence: float, freedom: float) -> float:
    """The t that holds this share of Student's distribution between -t and t."""
    if not 0 < confidence < 1:
        raise InputError(f"the confidence cannot be {confidence}: give a share such as 0.95")
    # Many commands need no interval, and scipy.stats is far slower to import.
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + confidence) / 2))


def _squared_error(values: list[float]) -> float:
    mean = statistics.fmean(values)
    return math.fsum((v - mean) * (v - mean) for v in values) / (len(values) - 1) / len(values)


def interval(values: Iterable[float], confidence: float = 0.95) -> Interval:
    """Of the mean."""
    sample = [float(value) for value in values]
    if not sample or not math.isfinite(sum(sample)):
        return Interval()
    mean = statistics.fmean(sample)
    if len(sample) == 1:
        return Interval(mean)
    half = t_quantile(confidence, len(sample) - 1) * math.sqrt(_squared_error(sample))
    return Interval(mean, mean - half, mean + half)


def _in_order(values: BySeed) -> list[tuple[int, float]]:
    return sorted(values.items() if isinstance(values, Mapping) else values)


def difference(values: BySeed, baseline: BySeed, confidence: float = 0.95) -> Interval:
    """Of the mean of `values` less that of `baseline`. It is paired if both have the same seeds,
    once each, and otherwise Welch's."""
    own, other = _in_order(values), _in_order(baseline)
    seeds = [seed for seed, _ in own]
    if seeds == [seed for seed, _ in other] and len(set(seeds)) == len(seeds):
        found = interval((a - b for (_, a), (_, b) in zip(own, other, strict=True)), confidence)
        return Interval(found.mean, found.low, found.high, paired=True)

    samples = [[value for _, value in side] for side in (own, other)]
    mean = interval(samples[0]).mean - interval(samples[1]).mean
    if math.isnan(mean) or min(map(len, samples)) < 2:
        return Interval(mean)
    errors = [_squared_error(sample) for sample in samples]
    total = sum(errors)
    if total == 0:
        return Interval(mean, mean, mean)
    if math.isinf(total):
        return Interval(mean, -math.inf, math.inf)
    freedom = 1 / sum((e / total) ** 2 / (len(s) - 1) for e, s in zip(errors, samples, strict=True))
    half = t_quantile(confidence, freedom) * math.sqrt(total)
    return Interval(mean, mean - half, mean + half)


def ratio(values: BySeed, baseline: BySeed, confidence: float = 0.95) -> Interval:
    """Of the geometric mean of `values` over that of `baseline`: difference() of the logarithms."""

    def logarithms(side: BySeed) -> list[tuple[int, float]]:
        return [(seed, math.log(v) if v > 0 else math.nan) for seed, v in _in_order(side)]

    found = difference(logarithms(values), logarithms(baseline), confidence)
    return Interval(math.exp(found.mean), math.exp(found.low), math.exp(found.high), found.paired)
