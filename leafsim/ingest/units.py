"""Detect and convert the scale and currency of prices, and the scale and unit of mileages."""

import re

import pandas as pd
from babel.numbers import is_currency

from leafsim.errors import AmbiguousInputError, ErrorCode, LeafSimError
from leafsim.ingest.mapping import header_scores
from leafsim.ingest.mapping.infer import ColumnMapping
from leafsim.ingest.mapping.sampling import sample_nonblank
from leafsim.ingest.mapping.synonyms import ASKING_PRICE, DISCOUNTED_PRICE
from leafsim.vehicles import dates, numbers
from leafsim.vehicles.plates import IRISH_PLATE_PATTERN
from leafsim.vehicles.schema import MILEAGE, PRICE, REGISTRATION, YEAR
from leafsim.vehicles.text import normalize_key

THOUSAND, LAKH = 1_000, 100_000
THOUSANDS_HEADER_PATTERN = re.compile(r"000|thousand|tsd|tkm|\bk\b", re.IGNORECASE)
DOLLAR_CURRENCIES = ("USD", "CAD", "AUD", "NZD")
_MIN_MEDIAN_PRICE = 300  # in any currency; a lower median implies scaled prices
_MAX_MEDIAN_PRICE = 200_000  # in GBP, EUR or USD
_PRICE_SAMPLE_SIZE = 1_000
_KRONER_CURRENCIES = {
    "Swedish kronor": "SEK",
    "Norwegian kroner": "NOK",
    "Danish kroner": "DKK",
    "Icelandic krónur": "ISK",
}
_SUGGESTED_CURRENCIES = ("GBP", "EUR", "USD", "INR", "ZAR", "SEK", "NOK", "DKK", "CZK", "HUF", "RON", "JPY")
_LOCALE_HEADERS_BY_CURRENCY = {
    "PLN": "cena, przebieg, rok produkcji, marka pojazdu",
    "SEK": "miltal, märke, mätarställning, växellåda",
    "EUR": "prix, preis, precio, prezzo, prijs, preço, marke, marca, merk, modèle",
    "USD": "state, zip, mmr, msrp",
}
_NON_CURRENCY_TEXT_PATTERN = re.compile(
    r"[\s.,'’()+*:/−-]|\b(?:k|e|ono|ovno|obo|inc|incl|ex|plus|no|vat|from|cr|ttc|vb)\b"
)

_KM_PER_SWEDISH_MILE = 10
_MAX_SWEDISH_MILES = 60_000  # higher values are in km, regardless of the header
_SWEDISH_MILES_PATTERN = re.compile(r"\d\s*mil\W*$", re.IGNORECASE)
_MILEAGE_SAMPLE_SIZE = 1_000
_MIN_OLDER_VEHICLE_COUNT = 10  # vehicles aged 2+ years required to infer that mileages < 1,000 are thousands


def parse_prices(mapping: ColumnMapping, field_name: str, scale: float | None) -> pd.Series:
    """Return unscaled prices with discounts applied. Raise `AmbiguousInputError` if the scale is ambiguous."""
    column = mapping[field_name]
    amounts = numbers.parse_amounts(column)
    if DISCOUNTED_PRICE in mapping:
        discounted = numbers.parse_amounts(mapping[DISCOUNTED_PRICE])
        amounts = amounts.mask((discounted > 0) & ~(discounted > amounts), discounted)
    scale = scale or _detect_header_scale(column)
    if scale is None and has_scaled_prices(column):
        raise _build_price_scale_error(column)
    return _apply_scale(amounts, scale)


def parse_costs(mapping: ColumnMapping, field_name: str, price_scale: float | None) -> pd.Series:
    """Return unscaled costs. The price scale applies if the median cost is below twice the median price."""
    column = mapping[field_name]
    scale = _detect_header_scale(column)
    price = next((mapping[price_field] for price_field in (PRICE, ASKING_PRICE) if price_field in mapping), None)
    if scale is None and price is not None and _compute_median_amount(column) < 2 * _compute_median_amount(price):
        scale = price_scale or _detect_header_scale(price)
    return _apply_scale(numbers.parse_amounts(column).abs(), scale)


def _apply_scale(amounts: pd.Series, scale: float | None) -> pd.Series:
    return amounts if scale in (None, 1) else (amounts * scale).round()


def has_scaled_prices(column: pd.Series) -> bool:
    """Return whether the median of `column` is too low to be a price in whole currency units."""
    return _compute_median_amount(column) < _MIN_MEDIAN_PRICE


def _compute_median_amount(column: pd.Series) -> float:
    amounts = numbers.parse_amounts(sample_nonblank(column, _PRICE_SAMPLE_SIZE)).abs()
    return amounts[(amounts != 0) & (amounts != 1)].median()  # 0 and 1 are placeholders


def _detect_header_scale(column: pd.Series) -> float | None:
    header = str(column.name)
    if header_scores.has_header_tokens("pence|cents", header):
        return 1 / 100
    if header_scores.has_header_tokens("lakhs?|lacs?", header):
        scale = LAKH
    elif THOUSANDS_HEADER_PATTERN.search(header.replace("_", " ")):
        scale = THOUSAND
    else:
        return None
    return scale if _compute_median_amount(column) < THOUSAND else None


def _build_price_scale_error(column: pd.Series) -> AmbiguousInputError:
    median_price = round(_compute_median_amount(column), 2)
    answers: dict[str, object] = {
        f"Thousands ({median_price * THOUSAND:,.0f})": THOUSAND,
        f"Lakh ({median_price * LAKH:,.0f})": LAKH,
        f"As written ({median_price:g})": 1,
    }
    return AmbiguousInputError(
        f"The median price in “{column.name}” is {median_price:g}. Are the prices in thousands, or in lakh?",
        f"--price-scale {THOUSAND} for thousands, {LAKH} for lakh or 1 for neither",
        "price_scale",
        answers,
        code=ErrorCode.AMBIGUOUS_PRICE_SCALE,
    )


def detect_row_currencies(mapping: ColumnMapping, field_name: str, dollar_currency: str | None = None) -> pd.Series:
    """Return each row's currency from the currency column, the cell or the header, or NA if none states it.

    "$" maps to `dollar_currency` if that is in DOLLAR_CURRENCIES, otherwise to USD. "kr" maps to
    `numbers.KRONER_SYMBOL`.
    """

    def detect_currency(text: str) -> str | None:
        return numbers.detect_currency(text, dollar_currency if dollar_currency in DOLLAR_CURRENCIES else "USD")

    header = mapping.columns[field_name]
    row_currencies = numbers.map_unique(mapping[field_name], detect_currency)
    unit_column = mapping.table.find_unit_column(
        header, "currency", "currency code", "währung", "waluta", "moneda", "devise"
    )
    if unit_column is not None:
        row_currencies = numbers.map_unique(unit_column, detect_currency).fillna(row_currencies)
    return row_currencies.where(row_currencies.notna(), detect_currency(header))


def find_currency_mismatches(row_currencies: pd.Series, currency: str) -> pd.Series:
    """Return a mask of the non-null `row_currencies` that differ from `currency`."""
    equivalent_currencies = [currency, numbers.KRONER_SYMBOL] if currency in _KRONER_CURRENCIES.values() else [currency]
    return row_currencies.notna() & ~row_currencies.isin(equivalent_currencies)


def find_foreign_currency_rows(mappings: list[ColumnMapping], currency: str) -> pd.Series:
    """Return a mask, concatenated over `mappings`, of the rows priced in a currency other than `currency`."""
    currencies_by_table = [
        detect_row_currencies(mapping, PRICE, currency)
        if PRICE in mapping
        else pd.Series(None, mapping.table.cells.index)
        for mapping in mappings
    ]
    row_currencies = pd.concat(currencies_by_table, ignore_index=True)
    is_mismatch = find_currency_mismatches(row_currencies, currency)
    if is_mismatch.any() and is_mismatch.sum() == row_currencies.count():  # `currency` overrides the file's symbol
        return find_currency_mismatches(row_currencies, row_currencies.mode()[0])
    return is_mismatch


def validate_currency_code(currency: str) -> str:
    """Return `currency` in upper case. Raise `LeafSimError` if it is not a currency code."""
    if not is_currency(currency.upper()):
        raise LeafSimError(
            f"“{currency}” is not a currency code. Use one such as GBP, EUR or USD.", code=ErrorCode.INVALID_CURRENCY
        )
    return currency.upper()


def detect_table_currency(
    mapping: ColumnMapping, field_name: str, scale: float | None, expected: str | None
) -> str | None:
    """Return the currency that the table states, or None.

    Raise `AmbiguousInputError` for an ambiguous or unknown symbol.
    """
    column = mapping[field_name]
    sample = sample_nonblank(column, _PRICE_SAMPLE_SIZE)
    modal_currency = next(iter(detect_row_currencies(mapping, field_name, expected).mode()), None)
    if modal_currency == numbers.KRONER_SYMBOL or (
        modal_currency is None and header_scores.has_header_tokens(r"\w*pris", str(column.name))
    ):
        return _resolve_kroner_currency(mapping, expected)
    if modal_currency:
        return modal_currency
    if scale == LAKH or sample.str.contains(r"\d,\d\d,\d{3}").any():
        return "INR"
    amount_texts = sample[numbers.parse_amounts(sample).notna()]
    texts_with_symbol = [
        text for text in amount_texts if _NON_CURRENCY_TEXT_PATTERN.sub("", re.sub(r"\d", " ", text.lower()))
    ]
    if len(texts_with_symbol) > len(amount_texts) / 2:
        raise _build_currency_error(f"Which currency is “{texts_with_symbol[0]}”?")
    return None


def infer_default_currency(
    mapping: ColumnMapping, field_name: str, scale: float | None, unit: str | None, expected: str | None
) -> str:
    """Return `expected`, or else the currency implied by the header language, the plates or the distance `unit`."""
    is_eurozone = unit == "km" or _has_irish_plates(mapping)
    currency = expected or _infer_currency_from_headers(mapping) or ("EUR" if is_eurozone else "GBP")
    median_price = _compute_median_amount(mapping[field_name]) * (
        scale or _detect_header_scale(mapping[field_name]) or 1
    )
    if not expected and currency in ("GBP", "EUR", "USD") and median_price > _MAX_MEDIAN_PRICE:
        raise _build_currency_error(
            f"The median price in “{mapping.columns[field_name]}” is {median_price:,.0f}. In which currency?"
        )
    return currency


def _has_irish_plates(mapping: ColumnMapping) -> bool:
    if REGISTRATION not in mapping:
        return False
    plates = sample_nonblank(mapping[REGISTRATION])
    return sum(bool(IRISH_PLATE_PATTERN.fullmatch(text.upper())) for text in plates) > len(plates) / 2


def _infer_currency_from_headers(mapping: ColumnMapping) -> str | None:
    keys = set(map(normalize_key, mapping.table.cells))
    return next(
        (
            currency
            for currency, synonyms in _LOCALE_HEADERS_BY_CURRENCY.items()
            if keys & set(header_scores.parse_synonym_keys(synonyms))
        ),
        None,
    )


def _resolve_kroner_currency(mapping: ColumnMapping, expected: str | None) -> str | None:
    for currency in (expected, _infer_currency_from_headers(mapping)):
        if currency in _KRONER_CURRENCIES.values():
            return currency
    raise AmbiguousInputError(
        f"Which kroner are the prices in {mapping.table.name}: Swedish, Norwegian, Danish or Icelandic?",
        "--currency SEK, NOK, DKK or ISK",
        "currency",
        dict(_KRONER_CURRENCIES),
        code=ErrorCode.AMBIGUOUS_CURRENCY,
    )


def _build_currency_error(message: str) -> AmbiguousInputError:
    return AmbiguousInputError(
        message,
        "--currency CODE",
        "currency",
        {code: code for code in _SUGGESTED_CURRENCIES},
        code=ErrorCode.AMBIGUOUS_CURRENCY,
    )


def parse_mileages(mapping: ColumnMapping, unit: str, unit_override: str | None, is_in_thousands: bool) -> pd.Series:
    """Return mileages in `unit`. The source unit is the row's, or else `unit_override`, or else the column's."""
    readings = numbers.parse_amounts(mapping[MILEAGE])
    if is_mileage_in_swedish_miles(mapping):
        is_km = _detect_row_distance_units(mapping) == "km"
        return numbers.convert_distance(readings.where(is_km, readings * _KM_PER_SWEDISH_MILE), "km", unit).round()
    if is_in_thousands:
        readings *= 1000
    row_units = _detect_row_distance_units(mapping).fillna(unit_override or detect_mileage_unit(mapping) or unit)
    other_unit = "km" if unit == "miles" else "miles"
    return readings.where(row_units == unit, numbers.convert_distance(readings, other_unit, unit)).round()


def detect_mileage_unit(mapping: ColumnMapping) -> str | None:
    """Return the unit stated by most non-blank cells, or else by the header, or None."""
    if MILEAGE not in mapping:
        return None
    if is_mileage_in_swedish_miles(mapping):
        return "km"
    units = _detect_row_distance_units(mapping, sample_nonblank(mapping[MILEAGE], _MILEAGE_SAMPLE_SIZE).index)
    if units.count() > len(units) / 2:
        return units.mode()[0]
    return numbers.detect_distance_unit(" ".join(header_scores.tokenize_header(mapping.columns[MILEAGE])))


def is_mileage_in_swedish_miles(mapping: ColumnMapping) -> bool:
    """Return whether the cells or the header indicate Swedish miles (10 km)."""
    sample = sample_nonblank(mapping[MILEAGE], _MILEAGE_SAMPLE_SIZE)
    if sample.str.contains(_SWEDISH_MILES_PATTERN).mean() > 0.5:
        return True
    has_swedish_header = header_scores.has_header_tokens("miltal|mil|matarstallning", mapping.columns[MILEAGE])
    has_km_header = header_scores.has_header_tokens("km", mapping.columns[MILEAGE])
    return (
        has_swedish_header and not has_km_header and numbers.parse_amounts(sample).quantile(0.98) < _MAX_SWEDISH_MILES
    )


def is_mileage_in_thousands(mapping: ColumnMapping, known_header: str | None) -> bool:
    """Return whether mileages are below 1,000 and either the header or the vehicle ages imply thousands."""
    if MILEAGE not in mapping:
        return False
    header = mapping.columns[MILEAGE]
    sample = sample_nonblank(mapping[MILEAGE], _MILEAGE_SAMPLE_SIZE)
    if not 0 < numbers.parse_amounts(sample).quantile(0.98) < 1000:
        return False
    if header == known_header or THOUSANDS_HEADER_PATTERN.search(header):
        return True
    if YEAR not in mapping:
        return False
    years = numbers.map_unique(mapping[YEAR].loc[sample.index], dates.parse_year, float)
    return bool((years <= years.max() - 2).sum() >= _MIN_OLDER_VEHICLE_COUNT)


def _detect_row_distance_units(mapping: ColumnMapping, rows: pd.Index | None = None) -> pd.Series:
    """Return each row's distance unit from the cell or the unit column, or NA if neither states it."""
    row_selector = slice(None) if rows is None else rows
    units = numbers.map_unique(mapping[MILEAGE].loc[row_selector], numbers.detect_distance_unit)
    unit_column = mapping.table.find_unit_column(
        mapping.columns[MILEAGE], "mileage unit", "odometer unit", "distance unit", "unit"
    )
    return (
        units
        if unit_column is None
        else units.fillna(numbers.map_unique(unit_column.loc[row_selector], numbers.detect_distance_unit))
    )
