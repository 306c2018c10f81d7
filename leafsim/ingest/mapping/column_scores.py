"""Score each (column, field) pair as the sum of a header score and a value score.

Header score: 2 for a synonym, 1 for a hint or a headerless file, 0 for no match.
Value score: 2 if certain, 1 if likely, 0 if possible.

Either scorer returns None to exclude the field. A total of MIN_ACCEPTED_SCORE maps the column; a value score of
MIN_CANDIDATE_SCORE makes it a candidate to offer to the user.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from leafsim.ingest.mapping import header_scores, identifiers, status_values
from leafsim.ingest.mapping.sampling import ColumnSample
from leafsim.ingest.mapping.synonyms import ADVERT_DATE, ASKING_PRICE, STATUS, TITLE
from leafsim.vehicles import dates, names, numbers, plates, titles
from leafsim.vehicles import schema as col
from leafsim.vehicles.text import normalize_key, tokenize

# Value scores, on the same scale as header scores.
CERTAIN_SCORE = 2.0
LIKELY_SCORE = 1.0
POSSIBLE_SCORE = 0.0
_LIKELY_TIEBREAK_SCORE = LIKELY_SCORE + 0.001  # breaks ties between equal header scores

MAJORITY_FRACTION, SUPERMAJORITY_FRACTION = 0.5, 0.8  # fractions of the sampled cells
_MIN_LARGE_SAMPLE_SIZE = 30  # minimum sample size for relying on a correlation alone
_MIN_MEDIAN_PRICE = 300  # in any currency
_MIN_MEDIAN_MILEAGE = 2_000
_MAX_FUEL_ECONOMY = 100  # "mileage" can also mean fuel economy, in mpg or km/l
_STRONG_CORRELATION, _WEAK_CORRELATION = 0.5, 0.2
_MIN_YEAR_SPREAD = 3  # interdecile range; sale years usually span less than vehicle years
_MAX_CATEGORY_LENGTH, _MAX_TITLE_LENGTH = 25, 110
_AUCTION_RESULT_PATTERN = re.compile(r"sold\b|\D*\bbid\b|not sold|reserve not met", re.IGNORECASE)
_SALE_TYPE_PATTERN = re.compile("retail|trade|auction|wholesale|fleet|export")

MIN_ACCEPTED_SCORE = 2.0
MIN_CANDIDATE_SCORE = 1.0
_HEADERLESS_FIELDS = (*col.ATTRIBUTES, col.PRICE, col.SALE_DATE)  # fields inferred in a headerless file


@dataclass
class ScoringContext:
    """The columns identified so far, which later value scorers depend on."""

    years: pd.Series | None = None
    makes: pd.Series | None = None
    header_after_make: str | None = None  # header of the column to the right of the make column
    has_make_model_column: bool = False  # one column contains both make and model


class ColumnScore(NamedTuple):
    """The header score and value score of one (column, field) pair."""

    field: str
    header: str
    header_score: float
    value_score: float

    @property
    def total(self) -> float:
        """Return the sum of both scores."""
        return self.header_score + self.value_score

    @property
    def is_conclusive(self) -> bool:
        """Return whether the header score or the value score alone reaches MIN_ACCEPTED_SCORE."""
        return max(self.header_score, self.value_score) >= MIN_ACCEPTED_SCORE


def score_columns(cells: pd.DataFrame, has_header: bool) -> list[ColumnScore]:
    """Return the score of every (column, field) pair that is not excluded, in descending order of total."""
    samples = [sample for header in cells if len(sample := ColumnSample(cells[header]))]
    context = ScoringContext()
    scores: list[ColumnScore] = []
    for field_name in VALUE_SCORERS:  # year, make and title are first because they populate `context`
        field_scores = [
            score for sample in samples if (score := _score_column(field_name, sample, context, has_header))
        ]
        if field_name == col.YEAR:
            field_scores = _drop_sale_year_candidates(field_scores, samples)
        scores += field_scores

        best = max(field_scores, key=lambda score: score.total, default=None)
        if best and best.total >= MIN_ACCEPTED_SCORE:
            _update_context(best, cells, context)
    return sorted(scores, key=lambda score: -score.total)


def _is_numeric_column(sample: ColumnSample) -> bool:
    values = sample.amounts
    if len(values) < MAJORITY_FRACTION * len(sample):
        return False
    if header_scores.is_field_header(col.MILEAGE, sample.header) or header_scores.is_field_header(
        col.PRICE, sample.header
    ):
        return True
    # Spreadsheet serial dates resemble prices, but have a low coefficient of variation.
    has_low_variance = len(values) >= 10 and values.std() < 0.02 * values.mean()
    return not (has_low_variance and sample.date_fraction >= SUPERMAJORITY_FRACTION)


def _score_price_values(sample: ColumnSample, context: ScoringContext) -> float | None:
    amounts = sample.amounts[sample.amounts != 0].abs()
    if (
        not _is_numeric_column(sample)
        or amounts.empty
        or sample.compute_fraction(numbers.detect_distance_unit) > MAJORITY_FRACTION
    ):
        return None
    if amounts.median() < _MIN_MEDIAN_PRICE:
        return POSSIBLE_SCORE
    if sample.compute_fraction(_AUCTION_RESULT_PATTERN.match) >= SUPERMAJORITY_FRACTION:
        return CERTAIN_SCORE
    increases_with_year = sample.compute_year_correlation(context.years) > _WEAK_CORRELATION
    return (
        _LIKELY_TIEBREAK_SCORE
        if increases_with_year or sample.compute_fraction(numbers.detect_currency) > MAJORITY_FRACTION
        else LIKELY_SCORE
    )


def _score_cost_values(sample: ColumnSample, context: ScoringContext) -> float | None:
    is_flag = set(sample.amounts) - {0} == {1}  # such as the equipment flag "PhonePreparation"
    return LIKELY_SCORE if _is_numeric_column(sample) and not is_flag else None


def _score_mileage_values(sample: ColumnSample, context: ScoringContext) -> float | None:
    if not _is_numeric_column(sample) or sample.compute_fraction(numbers.detect_currency) > MAJORITY_FRACTION:
        return None
    median, year_correlation = sample.amounts.median(), sample.compute_year_correlation(context.years)
    is_large_sample = len(sample) >= _MIN_LARGE_SAMPLE_SIZE
    if is_large_sample and median < _MAX_FUEL_ECONOMY and year_correlation > _WEAK_CORRELATION:
        return None
    if median < _MIN_MEDIAN_MILEAGE:
        has_large_values = (
            sample.amounts.max() > _MAX_FUEL_ECONOMY
        )  # true of thousands, but not of ages or owner counts
        return (
            LIKELY_SCORE
            if is_large_sample and has_large_values and year_correlation < -_STRONG_CORRELATION
            else POSSIBLE_SCORE
        )
    if sample.compute_fraction(numbers.detect_distance_unit) > MAJORITY_FRACTION or (
        is_large_sample and year_correlation < -_STRONG_CORRELATION
    ):
        return CERTAIN_SCORE
    is_dispersed = len(sample) < _MIN_LARGE_SAMPLE_SIZE or sample.amounts.std() > 0.25 * median
    if year_correlation > _WEAK_CORRELATION or not is_dispersed:
        return POSSIBLE_SCORE
    return _LIKELY_TIEBREAK_SCORE if year_correlation < -_WEAK_CORRELATION else LIKELY_SCORE


def _score_year_values(sample: ColumnSample, context: ScoringContext) -> float | None:
    years = sample.years
    if (
        len(years) < MAJORITY_FRACTION * len(sample)
        or sample.compute_fraction(lambda text: plates.DISTINCTIVE_PLATE_PATTERN.fullmatch(text.upper()))
        >= MAJORITY_FRACTION
    ):
        return None
    if (
        sample.compute_fraction(lambda text: re.search(r"(?:19|20)\d\d|\d[-/.]\d+[-/.]\d|\w-\d\d$", text))
        < MAJORITY_FRACTION
    ):
        return POSSIBLE_SCORE  # two digits or "68 reg": requires a year synonym as the header
    is_plausible = years.between(1950, date.today().year + 1).sum() >= SUPERMAJORITY_FRACTION * len(sample)
    if not is_plausible or years.quantile(0.9) - years.quantile(0.1) < _MIN_YEAR_SPREAD:
        return LIKELY_SCORE if is_plausible and sample.date_fraction < MAJORITY_FRACTION else POSSIBLE_SCORE
    leading_year_fraction = sample.compute_fraction(lambda text: re.fullmatch(r"\d{4}(?:\.0|/\d{4}| ?\(.*\))?", text))
    return CERTAIN_SCORE if leading_year_fraction >= MAJORITY_FRACTION else LIKELY_SCORE


def _score_date_values(sample: ColumnSample, context: ScoringContext) -> float | None:
    if header_scores.is_day_count_header(sample.header):
        return POSSIBLE_SCORE if _is_numeric_column(sample) else None
    if sample.date_fraction < MAJORITY_FRACTION:
        return None
    return POSSIBLE_SCORE if _is_numeric_column(sample) else LIKELY_SCORE


def _score_engine_size_values(sample: ColumnSample, context: ScoringContext) -> float | None:
    if sample.compute_fraction(lambda text: 0 <= numbers.parse_engine_size(text) < 10) < MAJORITY_FRACTION:
        return None
    if (
        sample.compute_fraction(lambda text: re.fullmatch(r"[\d., ]+(?:l|cc|cm3|ccm)", text.lower()))
        >= SUPERMAJORITY_FRACTION
    ):
        return (
            CERTAIN_SCORE
            if numbers.map_unique(sample.texts, numbers.parse_engine_size, float).median() < 5
            else POSSIBLE_SCORE
        )
    in_range_fraction = sample.compute_fraction(
        lambda text: len(text) <= 6 and 0.6 <= numbers.parse_engine_size(text) < 7
    )
    integer_fraction = sample.compute_fraction(
        lambda text: len(text) == 1 or dates.parse_year(text) > 0
    )  # doors, seats, years
    return (
        LIKELY_SCORE
        if in_range_fraction >= SUPERMAJORITY_FRACTION and integer_fraction < SUPERMAJORITY_FRACTION
        else POSSIBLE_SCORE
    )


def _build_category_scorer(
    lookup_category: Callable[[str], object],
) -> Callable[[ColumnSample, ScoringContext], float | None]:
    """Return a value scorer for a categorical field whose values `lookup_category` recognizes."""

    def score_values(sample: ColumnSample, context: ScoringContext) -> float | None:
        if sample.alphabetic_fraction < MAJORITY_FRACTION:
            return None
        match_fraction = sample.compute_fraction(
            lambda text: 1 < len(text) < _MAX_CATEGORY_LENGTH and lookup_category(text)
        )
        return CERTAIN_SCORE if match_fraction >= SUPERMAJORITY_FRACTION else POSSIBLE_SCORE

    return score_values


def _score_make_values(sample: ColumnSample, context: ScoringContext) -> float | None:
    if sample.alphabetic_fraction < MAJORITY_FRACTION:
        return None
    return CERTAIN_SCORE if sample.compute_fraction(names.lookup_make) >= MAJORITY_FRACTION else POSSIBLE_SCORE


def has_make_and_model(text: str) -> bool:
    """Return whether `text` starts with a make, after any year, and has more words."""
    return all(names.split_leading_make(text.replace("_", " ")))


def _is_colour_column(sample: ColumnSample) -> bool:
    """Return whether most values start with a colour and name no make, as "Blue, two keys" does."""

    def is_colour_text(text: str) -> bool:
        tokens = tokenize(text)
        return any(map(names.is_colour, tokens[:2])) and not any(map(names.lookup_make, tokens))

    return sample.compute_fraction(is_colour_text) > MAJORITY_FRACTION


def _score_model_values(sample: ColumnSample, context: ScoringContext) -> float | None:
    if _is_colour_column(sample):
        return None
    is_numeric = len(sample.amounts) > MAJORITY_FRACTION * len(sample)
    is_year = (
        len(sample.value_counts) > 2
        and sample.compute_fraction(lambda text: re.fullmatch(r"(?:19|20)\d\d", text)) >= SUPERMAJORITY_FRACTION
    )
    is_derivative = (
        sample.compute_fraction(lambda text: re.match(r"\d[.,]\d\w* ", text)) >= SUPERMAJORITY_FRACTION
    )  # "1.6 TDI SE"
    if is_year or is_derivative or (is_numeric and normalize_key(sample.header) == "range"):
        return None
    is_varied = len(sample.value_counts) > 1 or len(sample) < 10
    are_names = (
        sample.alphabetic_fraction >= MAJORITY_FRACTION
        and sample.date_fraction < MAJORITY_FRACTION
        and sample.compute_fraction(names.is_body_style) < MAJORITY_FRACTION
    )
    if not (is_varied and are_names and _is_nested_within_make(sample, context)):
        return POSSIBLE_SCORE
    return _LIKELY_TIEBREAK_SCORE if sample.header == context.header_after_make else LIKELY_SCORE


def _is_nested_within_make(sample: ColumnSample, context: ScoringContext) -> bool:
    """Return whether values repeat and each has one make. Colours span makes, and registrations are unique."""
    repeated_values = sample.texts[sample.texts.duplicated(keep=False)]
    if repeated_values.empty:
        return len(sample) < _MIN_LARGE_SAMPLE_SIZE
    if context.makes is None:
        return not context.has_make_model_column
    makes = context.makes.loc[repeated_values.index].map(normalize_key)
    return makes.groupby(repeated_values).transform("nunique").eq(1).mean() >= SUPERMAJORITY_FRACTION


def _score_title_values(sample: ColumnSample, context: ScoringContext) -> float | None:
    if (
        sample.alphabetic_fraction < MAJORITY_FRACTION
        or sample.compute_fraction(lambda text: len(text) > _MAX_TITLE_LENGTH) > MAJORITY_FRACTION
    ):
        return None
    if sample.compute_fraction(has_make_and_model) >= MAJORITY_FRACTION:
        return CERTAIN_SCORE
    if _is_colour_column(sample):
        return None
    return LIKELY_SCORE if sample.compute_fraction(titles.is_derivative) >= MAJORITY_FRACTION else POSSIBLE_SCORE


def _score_trim_values(sample: ColumnSample, context: ScoringContext) -> float | None:
    if header_scores.is_field_header(col.MODEL, sample.header):
        return POSSIBLE_SCORE  # the trim only if another column, such as "Range", is the model
    return LIKELY_SCORE if sample.compute_fraction(titles.is_derivative) >= MAJORITY_FRACTION else POSSIBLE_SCORE


def _score_sale_type_values(sample: ColumnSample, context: ScoringContext) -> float | None:
    if sample.alphabetic_fraction < MAJORITY_FRACTION:
        return None
    return (
        LIKELY_SCORE
        if sample.compute_fraction(lambda text: _SALE_TYPE_PATTERN.match(normalize_key(text))) >= SUPERMAJORITY_FRACTION
        else POSSIBLE_SCORE
    )


def _score_status_values(sample: ColumnSample, context: ScoringContext) -> float | None:
    if status_values.is_status_flag_column(sample):
        return CERTAIN_SCORE
    distinct_values = status_values.list_status_values(sample)
    if not any(map(status_values.classify_status, distinct_values)):
        return None
    if not any(map(status_values.is_sale_specific_status, distinct_values)):
        return POSSIBLE_SCORE
    return (
        CERTAIN_SCORE
        if sample.compute_fraction(status_values.classify_status) >= SUPERMAJORITY_FRACTION
        else LIKELY_SCORE
    )


def _build_identifier_scorer(pattern: re.Pattern[str] | None) -> Callable[[ColumnSample, ScoringContext], float | None]:
    """Return a value scorer for an identifier field. Values that match `pattern` are certain under any header."""

    def score_values(sample: ColumnSample, context: ScoringContext) -> float | None:
        if pattern and sample.compute_fraction(lambda text: pattern.fullmatch(text.upper())) >= SUPERMAJORITY_FRACTION:
            return CERTAIN_SCORE
        return POSSIBLE_SCORE if identifiers.is_identifier_candidate(sample) else None

    return score_values


VALUE_SCORERS: dict[str, Callable[[ColumnSample, ScoringContext], float | None]] = {
    col.YEAR: _score_year_values,
    col.MAKE: _score_make_values,
    TITLE: _score_title_values,
    col.MODEL: _score_model_values,
    col.MILEAGE: _score_mileage_values,
    col.PRICE: _score_price_values,
    ASKING_PRICE: _score_price_values,
    col.TRIM: _score_trim_values,
    col.TRANSMISSION: _build_category_scorer(names.lookup_transmission),
    col.FUEL: _build_category_scorer(names.lookup_fuel),
    col.ENGINE_SIZE: _score_engine_size_values,
    col.SALE_DATE: _score_date_values,
    ADVERT_DATE: _score_date_values,
    col.STOCK_DATE: _score_date_values,
    col.VIN: _build_identifier_scorer(identifiers.VIN_PATTERN),
    col.REGISTRATION: _build_identifier_scorer(plates.DISTINCTIVE_PLATE_PATTERN),
    col.STOCK_NUMBER: _build_identifier_scorer(None),
    col.SALE_TYPE: _score_sale_type_values,
    STATUS: _score_status_values,
    col.PURCHASE_PRICE: _score_price_values,
    col.PREPARATION_COST: _score_cost_values,
}


def _update_context(best: ColumnScore, cells: pd.DataFrame, context: ScoringContext) -> None:
    if best.field == col.YEAR:
        context.years = cells[best.header]
    elif best.field == col.MAKE:
        context.makes = cells[best.header]
        context.header_after_make = dict(pairwise(cells.columns)).get(best.header)
    elif best.field == TITLE:
        context.has_make_model_column = best.value_score == CERTAIN_SCORE


def _score_column(
    field_name: str, sample: ColumnSample, context: ScoringContext, has_header: bool
) -> ColumnScore | None:
    if has_header:
        header_score = header_scores.score_header(field_name, sample.header)
    else:
        header_score = header_scores.HINT_SCORE if field_name in _HEADERLESS_FIELDS else header_scores.NEUTRAL_SCORE
    if header_score is None or (
        header_score == header_scores.NEUTRAL_SCORE and header_scores.is_personal_data_header(sample.header)
    ):
        return None
    value_score = VALUE_SCORERS[field_name](sample, context)
    return None if value_score is None else ColumnScore(field_name, sample.header, header_score, value_score)


def _drop_sale_year_candidates(scores: list[ColumnScore], samples: list[ColumnSample]) -> list[ColumnScore]:
    """Drop year candidates whose median is over a year after the earliest accepted one: they are sale years."""
    median_years = {sample.header: sample.years.median() for sample in samples}
    accepted_scores = [
        score for score in scores if score.total >= MIN_ACCEPTED_SCORE and score.value_score >= LIKELY_SCORE
    ]
    earliest_median = min(
        (median_years[score.header] for score in accepted_scores if score.header_score), default=float("inf")
    )
    return [score for score in scores if median_years[score.header] <= earliest_median + 1]
