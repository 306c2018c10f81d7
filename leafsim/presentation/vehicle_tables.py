"""Tables of vehicles: a valuation's comparables, for both the page and the PDF, and a market's sales."""

from collections import Counter
from datetime import date
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leafsim.guide.trims import parse_trim
from leafsim.markets import Market
from leafsim.markets.source_file import PRICE_DATE, SOURCE_NUMBER
from leafsim.presentation import palette
from leafsim.presentation.comparable_labels import (
    format_advert_status,
    format_full_name,
    format_source_label,
)
from leafsim.presentation.table_search import search_rows
from leafsim.pricing import Comparable, Valuation
from leafsim.vehicles.basis import SOLD, PriceBasis
from leafsim.vehicles.formatting import format_duration, format_label, format_value, format_vehicle_name, pluralize
from leafsim.vehicles.names import TRADE
from leafsim.vehicles.schema import (
    BODY,
    DERIVATIVE,
    ENGINE_SIZE,
    FUEL,
    GUIDE_FEATURES,
    ID_COLUMNS,
    MAKE,
    MILEAGE,
    MODEL,
    PRICE,
    SALE_DATE,
    SALE_TYPE,
    TRANSMISSION,
    TRIM,
    YEAR,
    select_present_columns,
)
from leafsim.vehicles.text import is_blank

_MAX_TINT_STRENGTH = 0.55  # a stronger tint leaves too little contrast with the text
_MIN_SIMILARITY_STRENGTH = 0.05
# The difference that gets the strongest tint. For an extra feature, it is a quarter of the feature's range.
_SATURATION_DIFFERENCES = {YEAR: 4, MILEAGE: 40_000, ENGINE_SIZE: 1}
_CATEGORY_MISMATCH_STRENGTH = 0.6
_AGE_COLUMN_THRESHOLD_YEARS = 1  # for prices older than this, compare age at the price date instead of year
_AGE_TOLERANCE_YEARS = 0.5  # a smaller absolute difference is not tinted
_INTEGER_FORMAT_THRESHOLD = 100  # differences from this size are shown without decimals
_RANK_HEADING, NAME_HEADING, _SOURCE_HEADING, _ADJUSTED_PRICE_HEADING = "#", "Car", "Source", "Adjusted price"
_SIMILARITY_HEADING, _DATE_HEADING, _ADVERT_HEADING = "Similarity", "Date", "Advert"
_OTHER_MODEL_LABEL = "other model"
COLUMN_DESCRIPTIONS = {
    _SIMILARITY_HEADING: "The LeafSim score: the share of the model's trees that treat the two cars alike.",
    _ADJUSTED_PRICE_HEADING: "Its price, adjusted to this car's age, mileage and specification, and to the date.",
}


class TableCell(NamedTuple):
    """A cell's text, tint and sort value, independent of the renderer."""

    text: str
    colour: str = ""
    strength: float = 0
    sort_value: float | date | None = None  # within a column, equal sort values must have equal texts

    @property
    def tint_strength(self) -> float:
        return self.strength * _MAX_TINT_STRENGTH


def build_comparables_table(market: Market, valuation: Valuation) -> dict[str, list[TableCell]]:
    """Return the cells of each column by heading: the subject vehicle, then the comparables.

    Attribute columns are in order of feature importance.
    """
    basis, comparables = valuation.basis, valuation.comparables
    table = {
        _RANK_HEADING: [
            TableCell(""),
            *(TableCell(str(rank), sort_value=rank) for rank in range(1, len(comparables) + 1)),
        ],
        NAME_HEADING: [
            TableCell(format_full_name(valuation.car), palette.AMBER, 0.5),
            *map(_build_name_cell, comparables),
        ],
        _SIMILARITY_HEADING: [TableCell(""), *map(_build_similarity_cell, comparables)],
    }
    subject_price_cell = _build_money_cell(basis, valuation.estimate)._replace(colour=palette.AMBER, strength=0.5)
    price_cells = [_build_money_cell(basis, comparable.price) for comparable in comparables]
    table[get_price_heading(market)] = [TableCell(""), *price_cells]
    table[_ADJUSTED_PRICE_HEADING] = [
        subject_price_cell,
        *(_build_money_cell(basis, comparable.adjusted_price) for comparable in comparables),
    ]

    sources = [_build_source_cell(market, comparable) for comparable in comparables]
    if any(cell.text for cell in sources):
        table[_SOURCE_HEADING] = [TableCell(""), *sources]
    dates = [_build_date_cell(comparable) for comparable in comparables]
    date_column = {_DATE_HEADING: [TableCell(""), *dates]} if len(set(dates)) > 1 else {}  # else it is in the legend
    if any(comparable.is_advert_group or comparable.advert for comparable in comparables):
        table |= date_column  # groups can be years old, so their dates must be visible without scrolling

    compares_age = any(abs(comparable.years_earlier) > _AGE_COLUMN_THRESHOLD_YEARS for comparable in comparables)
    guide_features = GUIDE_FEATURES if market.is_guide_based else ()
    for name in dict.fromkeys([*market.feature_importance.index, *guide_features]):
        subject_value = valuation.car.get(name)
        if subject_value is None and (name not in guide_features or name != BODY):
            continue  # on the guide, a body is adjusted for even if the subject has none; the name has trim and battery
        if name == YEAR and compares_age:
            table["Age then"] = [
                _build_age_cell(valuation.age),
                *(_build_comparable_age_cell(valuation, comparable) for comparable in comparables),
            ]
            continue
        if name in (MAKE, MODEL):
            continue  # the name has both, and is tinted for another model
        known_values = [value for comparable in comparables if not is_blank(value := comparable.car.get(name))]
        if name != MILEAGE and all(value == subject_value for value in known_values):
            continue  # no comparable is known to differ
        if subject_value is None and len(known_values) < len(comparables) / 2:
            continue  # the column would be nearly empty
        heading = basis.unit.capitalize() if name == MILEAGE else format_label(name)
        table[heading] = [
            TableCell(format_value(name, subject_value), sort_value=_to_sort_value(subject_value)),
            *(_build_difference_cell(market, name, subject_value, comparable) for comparable in comparables),
        ]
    statuses = [TableCell(format_advert_status(comparable)) for comparable in comparables]
    status_column = {_ADVERT_HEADING: [TableCell(""), *statuses]} if any(cell.text for cell in statuses) else {}
    return table | date_column | status_column


def get_price_heading(market: Market) -> str:
    """Return the price column's heading, which is neutral if the market has both sales and adverts."""
    base = market.provenance.base_basis
    has_mixed_price_kinds = base is not None and base.price_kind != market.basis.price_kind
    has_mixed_price_kinds |= market.basis.price_kind == SOLD and bool(market.adverts.fitted or market.stock)
    return "Price" if has_mixed_price_kinds else market.basis.price_label


def format_similarity(similarity: float) -> str:
    """Return `similarity` as a percentage that is floored, so that only an exact match shows 100%."""
    return f"{_floor_percentage(similarity)}%"


def format_comparable_lines(market: Market, valuation: Valuation) -> list[tuple[str, str]]:
    """Return a (name and adjusted price, details) pair of lines for each comparable, for narrow screens."""
    basis, lines = valuation.basis, []
    for rank, comparable in enumerate(valuation.comparables, 1):
        vehicle = comparable.car
        details = [
            f"{format_similarity(comparable.similarity)} similarity",
            f"adjusted price {basis.format_money(comparable.adjusted_price)}",
            f"{get_price_heading(market).lower()} {basis.format_money(comparable.price)}",
            format_value(MILEAGE, vehicle[MILEAGE], basis.unit) if MILEAGE in vehicle else "",
            *(
                vehicle[name]
                for name in (FUEL, TRANSMISSION)
                if not is_blank(vehicle.get(name)) and vehicle[name] != valuation.car.get(name)
            ),
            format_source_label(market, comparable),
            _build_date_cell(comparable).text,
            format_advert_status(comparable),
        ]
        lines.append((f"{rank}. {_build_name_cell(comparable).text}", " · ".join(filter(None, details))))
    return lines


def format_comparables_note(valuation: Valuation) -> str:
    """Return the facts about the comparables that the table has no column for, or ""."""
    sentences = []
    dates = {_build_date_cell(comparable).text for comparable in valuation.comparables}
    if len(dates) == 1 and any(dates):
        sentences.append(f"All are from {dates.pop()}.")
    if any(comparable.is_advert_group for comparable in valuation.comparables):
        sentences.append("A group of adverts shows its average price and mileage.")
    return " ".join(sentences)


def build_legend_html(valuation: Valuation) -> str:
    """Return the key to the table's colours, followed by its note."""
    keys = {
        "This car": (palette.AMBER, 0.5),
        "Low to high similarity": (palette.BLUE, _MIN_SIMILARITY_STRENGTH),
        "Small to large difference": (palette.RED, _MIN_SIMILARITY_STRENGTH),
    }
    items = []
    for label, (colour, strength) in keys.items():
        end_strength = strength if colour == palette.AMBER else 1
        stops = ", ".join(palette.to_rgba(colour, value * _MAX_TINT_STRENGTH) for value in (strength, end_strength))
        items.append(f'<span><i style="background: linear-gradient(to right, {stops})"></i>{label}</span>')
    return f'<div class="legend">{"".join(items)}<span>{escape(format_comparables_note(valuation))}</span></div>'


def format_comparables_summary(valuation: Valuation) -> str:
    """Return the count of the same-model comparables, and the median and range of their adjusted prices."""
    basis = valuation.basis
    if not valuation.comparables:
        return "None are left"
    same_model = [comparable for comparable in valuation.comparables if comparable.same_model]
    adjusted = [comparable.adjusted_price for comparable in same_model]
    if not adjusted:
        return "None of this model, so these are the closest other models"
    description = _format_source_counts(same_model, basis)
    if len(same_model) < len(valuation.comparables):
        description += " of this model"
    median, minimum, maximum = map(basis.format_money, (np.median(adjusted), min(adjusted), max(adjusted)))
    if len(adjusted) == 1:
        return f"{description}, adjusted price {median}"
    return f"{description}, median adjusted price {median} ({minimum} to {maximum})"


def search_sales(sales: pd.DataFrame, query: str) -> pd.DataFrame:
    """Return the sales that match every term of `query`, newest first."""
    matches = search_rows(sales, select_present_columns((*ID_COLUMNS, YEAR, MAKE, MODEL, DERIVATIVE), sales), query)
    return matches.sort_values(PRICE_DATE, ascending=False, kind="stable")


def build_sales_table(market: Market, sales: pd.DataFrame) -> pd.DataFrame:
    """Return `sales` as a table of text, with each one's identifiers, vehicle, price, date and source file."""
    basis = market.basis
    file_names = {source.metadata.number: source.metadata.file_name for source in market.sources}
    table = {
        format_label(name): [format_value(name, value) for value in sales[name]]
        for name in select_present_columns(ID_COLUMNS, sales)
    }
    table["Car"] = [format_vehicle_name(vehicle) for vehicle in sales.to_dict("records")]
    table[basis.price_label] = [basis.format_money(price) for price in sales[PRICE]]
    table["When"] = [format_value(PRICE_DATE, day) for day in sales[PRICE_DATE]]
    for name in select_present_columns((MILEAGE, DERIVATIVE), sales):
        table[format_label(TRIM if name == DERIVATIVE else name)] = [format_value(name, value) for value in sales[name]]
    table["From file"] = sales[SOURCE_NUMBER].map(file_names).tolist()
    return pd.DataFrame(table)


def _format_source_counts(comparables: list[Comparable], basis: PriceBasis) -> str:
    """Return the count of each kind of `comparables`, as in "7 sales, 2 adverts and 14 more adverts in 1 group"."""
    group_sizes = [comparable.advert_count or 0 for comparable in comparables if comparable.is_advert_group]
    nouns = Counter(
        "made-up car" if basis.is_synthetic else "sale" if comparable.price_kind == SOLD else "advert"
        for comparable in comparables
        if not comparable.is_advert_group
    )
    counts = [pluralize(count, noun) for noun, count in nouns.items()]
    if group_sizes:
        more = "more " if "advert" in nouns else ""
        counts.append(f"{sum(group_sizes):,} {more}adverts in {pluralize(len(group_sizes), 'group')}")
    return " and ".join(filter(None, [", ".join(counts[:-1]), counts[-1]]))


def _build_date_cell(comparable: Comparable) -> TableCell:
    """Return the cell for the date of the comparable's price, empty if that is unknown."""
    day, sale_date = comparable.price_date, comparable.car.get(SALE_DATE)
    if day is None:
        return TableCell("")
    if comparable.advert:
        sale_date = day
    if not is_blank(sale_date):
        return TableCell(format_value(SALE_DATE, sale_date), sort_value=pd.Timestamp(sale_date))
    # Midday keeps a month's sort value distinct from that of a sale on its first day.
    return TableCell(f"{day:%b %Y}", sort_value=pd.Timestamp(day.year, day.month, 1, 12))


def _build_name_cell(comparable: Comparable) -> TableCell:
    """Return the cell with the comparable's full name, marked and tinted for another model."""
    name = format_full_name(comparable.car)
    return TableCell(name) if comparable.same_model else TableCell(f"{name} ({_OTHER_MODEL_LABEL})", palette.RED, 1)


def _build_source_cell(market: Market, comparable: Comparable) -> TableCell:
    """Return the cell that says what the comparable is, tinted for a trade sale."""
    label = format_source_label(market, comparable)
    return TableCell(label, palette.AMBER, 0.3) if comparable.car.get(SALE_TYPE) == TRADE else TableCell(label)


def _build_money_cell(basis: PriceBasis, amount: float) -> TableCell:
    return TableCell(basis.format_money(amount), sort_value=amount)


def _to_sort_value(value: Any) -> float | None:
    return None if is_blank(value) or isinstance(value, str) else value


def _floor_percentage(fraction: float) -> int:
    return int(round(fraction * 100, 6))


def _build_similarity_cell(comparable: Comparable) -> TableCell:
    similarity = comparable.similarity
    strength = max(similarity**2, _MIN_SIMILARITY_STRENGTH)
    return TableCell(format_similarity(similarity), palette.BLUE, strength, _floor_percentage(similarity))


def _compute_difference_strength(difference: float, saturation_difference: float) -> float:
    """Return a tint strength in [0, 1]. The curve is concave, so that small differences are visible."""
    return min(abs(difference) / saturation_difference, 1) ** 0.75


def _build_age_cell(years: float) -> TableCell:
    if years < 1:
        return TableCell("Under a year", sort_value=0)
    return TableCell(format_duration(years), sort_value=round(years * 2) / 2)  # half years, as in the text


def _build_comparable_age_cell(valuation: Valuation, comparable: Comparable) -> TableCell:
    difference = comparable.age - valuation.age
    if abs(difference) <= _AGE_TOLERANCE_YEARS:
        return _build_age_cell(comparable.age)
    return _build_age_cell(comparable.age)._replace(
        colour=palette.RED, strength=_compute_difference_strength(difference, _SATURATION_DIFFERENCES[YEAR])
    )


def _build_difference_cell(market: Market, name: str, subject_value: Any, comparable: Comparable) -> TableCell:
    """Return the cell for attribute `name`, tinted by its difference from `subject_value`."""
    comparable_value = comparable.car.get(name)
    text = format_value(name, comparable_value)
    if is_blank(comparable_value) or subject_value in (None, comparable_value):
        return TableCell(text, sort_value=_to_sort_value(comparable_value))
    if name == TRIM:  # "M Sport" is the trim of a "320d M Sport Touring"; the engine and body have their own columns
        make, model = (str(comparable.car.get(column) or "") for column in (MAKE, MODEL))
        grade_words = parse_trim(make, model, subject_value).grade_words
        if grade_words and grade_words == parse_trim(make, model, text).grade_words:
            return TableCell(text)
    if isinstance(subject_value, str):
        return TableCell(text, palette.RED, _CATEGORY_MISMATCH_STRENGTH)
    difference = comparable_value - subject_value
    sign = "+" if difference > 0 else "−"
    magnitude = f"{abs(difference):,.0f}" if abs(difference) >= _INTEGER_FORMAT_THRESHOLD else f"{abs(difference):.3g}"
    saturation_difference = _SATURATION_DIFFERENCES.get(name) or market.catalogue.value_ranges[name].width / 4 or 1
    return TableCell(
        f"{text} ({sign}{magnitude})",
        palette.RED,
        _compute_difference_strength(difference, saturation_difference),
        comparable_value,
    )
