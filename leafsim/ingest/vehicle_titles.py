"""Make, model, trim, specs and year from a table's model, trim and title columns. Each distinct text is parsed once."""

from collections.abc import Callable, Set
from typing import Any

import numpy as np
import pandas as pd

from leafsim.vehicles.schema import ENGINE_SIZE, MAKE, MODEL, SPEC_COLUMNS, TRIM, YEAR
from leafsim.vehicles.text import normalize_key
from leafsim.vehicles.titles import (
    ParsedTitle,
    find_model_family,
    parse_specs,
    parse_title,
    parse_titles,
    resolve_performance_model,
    split_make,
)

_MIN_DESCRIPTION_FRACTION = 0.4  # of a model column's cells that must include a trim, for the whole column to be split
_MIN_STATED_FRACTION = 0.5  # of rows whose text must state a value, for the table to gain that column

type _Entry = tuple[str, str]  # a row's make and model cells


def parse_title_columns(
    vehicles: pd.DataFrame,
    titles: pd.Series | None,
    known_models: Set[str],
    *,
    split_models: bool,
    excluded_columns: Set[str],
) -> None:
    """Update `vehicles` in place with what its MODEL and TRIM columns and `titles` state.

    `known_models` holds the normalized keys of the market's models, or is empty when a market is being trained.
    `split_models` separates model from trim even if few cells have one. `excluded_columns` are never filled.
    """
    makes = vehicles[MAKE] if MAKE in vehicles else pd.Series("", vehicles.index, dtype=object)
    codes, entries = _factorize(makes, vehicles[MODEL])
    counts = np.bincount(codes, minlength=len(entries))
    parsed = _parse_entries(entries, known_models)

    def count_rows(flags: list[Any]) -> int:
        return int(counts[np.array(list(map(bool, flags)), bool)].sum())

    def expand(values: list[Any], row_codes: np.ndarray = codes) -> pd.Series:
        return pd.Series(np.array(values, object)[row_codes], vehicles.index, object)

    named_count = count_rows([text for _, text in entries])
    has_makes = MAKE in vehicles or count_rows([title.make for title in parsed]) > named_count / 2
    if MAKE not in vehicles:
        parsed = _infer_missing_makes(entries, parsed, known_models, expect_make=has_makes)
        has_makes = has_makes or bool(known_models and any(title.make for title in parsed))
    split_models = (
        split_models or count_rows([title.trim for title in parsed]) > _MIN_DESCRIPTION_FRACTION * named_count
    )

    def select_model(text: str, title: ParsedTitle) -> str:
        if split_models and title.model and (has_makes or not title.make):
            return title.model
        if has_makes:  # a few longer names, such as "Golf SV", are models of their own
            return split_make(text, title.make)[1]
        return f"{title.make} {title.model}".strip() if split_models and title.model else text

    written_models = vehicles[MODEL]
    written_trims = vehicles.get(TRIM)
    vehicles[MODEL] = expand([select_model(text, title) for (_, text), title in zip(entries, parsed, strict=True)])
    makes = expand([title.make for title in parsed])
    if titles is not None:
        _fill_names_from_titles(vehicles, makes, titles, known_models)
    if has_makes or (makes != "").mean() > _MIN_STATED_FRACTION:
        vehicles[MAKE] = makes
    if written_trims is not None:
        vehicles[MODEL] = _map_distinct(resolve_performance_model, vehicles[MODEL], written_trims)
    elif split_models:
        vehicles[TRIM] = expand([title.trim for title in parsed])

    other_texts = [texts for texts in (written_trims, titles) if texts is not None]
    spec_columns = [name for name in SPEC_COLUMNS if name not in excluded_columns and _has_blanks(vehicles, name)]
    if spec_columns:
        if other_texts:  # one text, so that an engine in one cell qualifies "electric" or "hybrid" in another
            spec_codes, rows = _factorize(makes, written_models, *other_texts)
            specs = [parse_specs(make, " | ".join(texts)) for make, *texts in rows]
        else:
            spec_codes, specs = codes, [title.specs for title in parsed]
        for name in spec_columns:
            _fill_blanks(
                vehicles, name, expand([getattr(spec, name) for spec in specs], spec_codes), bool(known_models)
            )
    if YEAR not in excluded_columns and _has_blanks(vehicles, YEAR):
        # The trim column is not a source: "SE (2016)" dates the version and not the vehicle.
        years = expand([title.year for title in parsed]).astype(float)
        if titles is not None and years.isna().any():
            title_codes, rows = _factorize(makes, titles)
            years = years.fillna(
                expand([title.year for title in parse_titles(rows, known_models)], title_codes).astype(float)
            )
        _fill_blanks(vehicles, YEAR, years, always_add=False)


def _parse_entries(entries: list[_Entry], known_models: Set[str]) -> list[ParsedTitle]:
    parsed = parse_titles(entries, known_models)
    if known_models:
        return parsed
    # A vehicle that is priced later is split with this table's models known, so these rows must be split the same way.
    # Only a model that is the prefix of another, or a badge of a known family, can change.
    models = {title.model for title in parsed}
    keys = {normalize_key(model) for model in models} - {""}
    prefixes = {key[:end] for key in keys for end in range(1, len(key))}
    ambiguous = {model for model in models if normalize_key(model) in prefixes or find_model_family(model, keys)}
    indices = [index for index, title in enumerate(parsed) if title.model in ambiguous]
    for index, title in zip(indices, parse_titles([entries[index] for index in indices], keys), strict=True):
        parsed[index] = title
    return parsed


def _infer_missing_makes(
    entries: list[_Entry], parsed: list[ParsedTitle], known_models: Set[str], expect_make: bool
) -> list[ParsedTitle]:
    """Return `parsed` with a make for the texts that name no listed make.

    It is the make that other rows give the same model. Otherwise it is the first word, if a known model follows or if
    `expect_make` is set because most rows start with their make.
    """
    make_by_model = {normalize_key(title.model): title.make for title in parsed if title.make and title.model}

    def infer_make(text: str, title: ParsedTitle) -> ParsedTitle:
        key = normalize_key(title.model)
        if title.make or not title.model:
            return title
        if key in make_by_model:
            return title._replace(make=make_by_model[key])
        first_word, _, rest = text.removeprefix(f"{title.year} ").partition(" ")
        starts_with_model = key.startswith(normalize_key(first_word)) or not title.trim.startswith(first_word)
        if (key in known_models and starts_with_model) or not first_word[:1].isalpha():
            return title
        alternative = parse_title(text, known_models, first_word)
        is_model_next = bool(alternative.model) and rest.startswith(alternative.model)
        is_known = normalize_key(alternative.model) in known_models
        return alternative if is_model_next and (expect_make or is_known) else title

    return [infer_make(text, title) for (_, text), title in zip(entries, parsed, strict=True)]


def _fill_names_from_titles(
    vehicles: pd.DataFrame, makes: pd.Series, titles: pd.Series, known_models: Set[str]
) -> None:
    """Take the make and model from the title where the model cell is blank or only completes the make."""
    is_blank = vehicles[MODEL] == ""
    codes, rows = _factorize(makes[is_blank], titles[is_blank])
    names = []
    for make, text in rows:
        title = parse_title(text, known_models)
        names.append((title.make, title.model) if title.make and make in ("", title.make) else (make, ""))
    if names:
        makes[is_blank], vehicles.loc[is_blank, MODEL] = np.array(names, object)[codes].T


def _factorize(*columns: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Return each row's index among the distinct rows of `columns`, and those rows as tuples."""
    indices: dict[tuple[str, ...], int] = {}
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return np.array([indices.setdefault(row, len(indices)) for row in rows], np.intp), list(indices)


def _map_distinct(function: Callable[..., Any], *columns: pd.Series) -> pd.Series:
    codes, rows = _factorize(*columns)
    return pd.Series(np.array([function(*row) for row in rows], object)[codes], columns[0].index, object)


def _find_blanks(values: pd.Series) -> pd.Series:
    return values.isna() | (values == "")


def _has_blanks(vehicles: pd.DataFrame, name: str) -> bool:
    return name not in vehicles or bool(_find_blanks(vehicles[name]).any())


def _fill_blanks(vehicles: pd.DataFrame, name: str, stated: pd.Series, always_add: bool) -> None:
    """Fill the blanks of column `name`. A missing column is added if `always_add` is set or most rows state it."""
    stated = stated.astype(float) if name in (ENGINE_SIZE, YEAR) else stated.fillna("")
    if name in vehicles:
        vehicles[name] = vehicles[name].mask(_find_blanks(vehicles[name]), stated)
    elif always_add or (~_find_blanks(stated[vehicles[MODEL] != ""])).mean() > _MIN_STATED_FRACTION:
        vehicles[name] = stated
