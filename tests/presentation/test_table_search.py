"""Free-text search over tables."""

import pandas as pd
import pytest

from leafsim.presentation.table_search import search_rows

TABLE = pd.DataFrame(
    {
        "plate": ["AB12 CDE", None, "XY68 ZZZ"],
        "car": ["Škoda Fabia 1.5", "Mercedes A-Class", "Mercedes C-Class 1.6 5dr"],
        "year": [2012, 2019, 2018],
        "unsearched": ["secret"] * 3,
    },
    index=[7, 3, 5],
)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", [7, 3, 5]),
        (" .* ", [7, 3, 5]),
        ("ab12cde", [7]),
        ("cde AB12", [7]),
        ("skoda", [7]),
        ("mercedes, 2019", [3]),
        ("a-class", [3]),
        ("1.5", [7]),
        ("nan", []),
        ("none", []),
        ("secret", []),
        ("cdeskoda", []),
    ],
)
def test_search_rows_matches_every_term(query, expected):
    assert search_rows(TABLE, ["plate", "car", "year"], query).index.tolist() == expected


def test_search_rows_empty_table_and_empty_column():
    assert search_rows(TABLE.head(0), ["car"], "fabia").columns.equals(TABLE.columns)
    assert search_rows(TABLE.assign(plate=None), ["plate", "car"], "fabia").index.tolist() == [7]
