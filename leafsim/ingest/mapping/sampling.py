"""Sample a column and cache the statistics used to score it."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from leafsim.vehicles import dates, names, numbers

_DEFAULT_SAMPLE_SIZE = 200
_MIN_CORRELATION_PAIRS = 10


def sample_nonblank(column: pd.Series, size: int = _DEFAULT_SAMPLE_SIZE) -> pd.Series:
    """Return the first non-blank cell and a deterministic random sample of up to `size`, cleaned and in row order."""
    positions = np.flatnonzero((column != "").to_numpy())
    if len(positions) > size:
        sampled_positions = np.random.default_rng(0).choice(positions, size, replace=False)
        positions = np.union1d(positions[:1], sampled_positions)
    texts = pd.Series(
        list(map(names.clean_text, column.iloc[positions].tolist())), column.index[positions], object, column.name
    )
    return texts[texts != ""]


class ColumnSample:
    """A sample of a column's non-blank cells, with cached parse results."""

    def __init__(self, column: pd.Series) -> None:
        self.column = column
        self.header = str(column.name)
        self.texts = sample_nonblank(column)
        self.value_counts = Counter(self.texts)

    def __len__(self) -> int:
        return len(self.texts)

    def compute_fraction(self, predicate: Callable[[str], object]) -> float:
        """Return the fraction of sampled cells for which `predicate` is truthy."""
        return sum(count for text, count in self.value_counts.items() if predicate(text)) / len(self)

    @cached_property
    def amounts(self) -> pd.Series:
        """Return the sampled cells that parse as numbers."""
        return numbers.parse_amounts(self.texts).dropna()

    @cached_property
    def years(self) -> pd.Series:
        """Return the sampled cells that parse as years."""
        return numbers.map_unique(self.texts, dates.parse_year, float).dropna()

    @cached_property
    def date_fraction(self) -> float:
        """Return the fraction of sampled cells that are dates."""
        return self.compute_fraction(dates.is_date)

    @cached_property
    def alphabetic_fraction(self) -> float:
        """Return the fraction of sampled cells that contain a letter."""
        return self.compute_fraction(lambda text: any(map(str.isalpha, text)))

    def compute_year_correlation(self, years: pd.Series | None) -> float:
        """Return the Spearman correlation of `amounts` with `years`, or NaN if the data is insufficient."""
        if years is None:
            return np.nan
        pairs = pd.DataFrame(
            {"amount": self.amounts, "year": years.loc[self.amounts.index].map(dates.parse_year)}
        ).dropna()
        if len(pairs) < _MIN_CORRELATION_PAIRS or pairs.nunique().min() < 2:
            return np.nan
        return pairs["amount"].rank().corr(pairs["year"].rank())
