"""Free-text search over the rows of a table."""

from collections.abc import Sequence

import pandas as pd

from leafsim.dealer.bids import LOT, REMARKS, VEHICLE, match_lot_number
from leafsim.vehicles.schema import DERIVATIVE, REGISTRATION
from leafsim.vehicles.text import normalize_key


def search_rows(table: pd.DataFrame, columns: Sequence[str], query: str) -> pd.DataFrame:
    """Return the rows in which every whitespace-separated term of `query` occurs in one of `columns`.

    Case, accents and punctuation are ignored, and so is whitespace inside a cell. An empty query matches every row.
    """
    terms = [term for term in map(normalize_key, query.split()) if term]
    if not terms or table.empty:
        return table
    row_text = pd.Series("", table.index, dtype="str")
    for column in columns:
        cells = table[column].astype("str").fillna("")
        row_text += " " + cells.map({cell: normalize_key(cell) for cell in cells.unique()})
    is_match = pd.Series(True, table.index)
    for term in terms:
        is_match &= row_text.str.contains(term, regex=False)
    return table[is_match]


def search_lots(lots: pd.DataFrame, query: str) -> pd.DataFrame:
    """Return the lots numbered `query` and then the models of that name, or else the result of a free-text search."""
    is_numbered = match_lot_number(lots[LOT], query) if query else None
    if is_numbered is None or not is_numbered.any():
        return search_rows(lots, [LOT, REGISTRATION, VEHICLE, DERIVATIVE, REMARKS], query)
    is_named = lots[VEHICLE].map(lambda name: query.strip() in name.split())  # such as a Fiat 500
    return pd.concat([lots[is_numbered], lots[is_named & ~is_numbered]])
