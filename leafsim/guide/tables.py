"""Fitted tables as JSON: {name: {"columns": [...], "rows": [[...], ...]}}, one row per line for readable diffs."""

import json
from collections.abc import Mapping

import pandas as pd

type Tables = dict[str, pd.DataFrame]


def deserialize_tables(text: str) -> Tables:
    """Return the tables that `serialize_tables` wrote as `text`."""
    return {name: pd.DataFrame(table["rows"], columns=table["columns"]) for name, table in json.loads(text).items()}


def serialize_tables(tables: Tables) -> str:
    """Return `tables` as JSON, with null for a missing value."""
    parts = []
    for name, table in tables.items():
        values = table.astype(object).where(table.notna(), None).to_numpy().tolist()
        rows = ",\n".join(json.dumps(row, ensure_ascii=False, separators=(",", ":")) for row in values)
        parts.append(f'"{name}": {{"columns": {json.dumps(list(table.columns))}, "rows": [\n{rows}\n]}}')
    return "{\n" + ",\n".join(parts) + "\n}\n"


def parse_parameter_table(table: pd.DataFrame) -> dict[str, float]:
    """Return the columns "name" and "value" of `table` as a dict."""
    return dict(zip(table["name"], table["value"], strict=True))


def build_parameter_table(parameters: Mapping[str, float | str]) -> pd.DataFrame:
    """Return `parameters` as a table with the columns "name" and "value"."""
    return pd.DataFrame({"name": list(parameters), "value": list(parameters.values())})
