"""Order source rows, so that the newest export decides a sale in whichever order the files were imported."""

from collections.abc import Sequence

import pandas as pd

from leafsim.markets.source_file import IS_UNSOLD, PRICE_DATE, SOURCE_NUMBER, SourceFile
from leafsim.vehicles.schema import PRICE, SALE_DATE, SOURCE_ROW, STOCK_DATE, WITHDRAWN

# Columns of the result of `rank_sale_rows`.
FILE_END_DATE = "file end date"  # the latest date that the row's file is known to cover
FILE_RANK = "file rank"
IS_REPEAT = "is repeat"

# A file is an export, and ranks by its end date, if this many of its rows, and half of them, contradict no earlier
# import. Any other file is a list of amendments, whose old sale dates say nothing about when it was written.
_MIN_EXPORT_ROW_COUNT = 10


def sort_by_import(rows: pd.DataFrame, sources: Sequence[SourceFile], are_adverts: bool) -> pd.DataFrame:
    """Return `rows` in linkage order: by import for sales, which keeps sale ids stable, and by date for adverts."""
    metadata_by_number = {source.metadata.number: source.metadata for source in sources}
    keys = pd.DataFrame(
        {
            "import_number": rows[SOURCE_NUMBER].map(
                {number: metadata.import_number for number, metadata in metadata_by_number.items()}
            ),
            "source_date": rows[SOURCE_NUMBER].map(
                {number: metadata.as_of or "" for number, metadata in metadata_by_number.items()}
            ),
            "source_number": rows[SOURCE_NUMBER],
            "price_date": rows[PRICE_DATE],
            "stock_date": rows.get(STOCK_DATE),
        }
    )
    if are_adverts:
        sort_columns = ["price_date", "import_number", "stock_date"]
    else:
        sort_columns = ["import_number", "source_date", "source_number", "price_date"]
    return rows.loc[keys.sort_values(sort_columns, kind="stable", na_position="first").index]


def rank_sale_rows(
    rows: pd.DataFrame, sale_ids: pd.Series, sources: Sequence[SourceFile], is_forced: pd.Series
) -> pd.DataFrame:
    """Return FILE_END_DATE, FILE_RANK and IS_REPEAT for `rows`, which must be in the order of `sort_by_import`.

    A repeat equals a row of an earlier import that ends no sooner, so it carries no new information. A row in
    `is_forced` has a rank of its own, above every file imported up to its own.
    """
    numbers = rows[SOURCE_NUMBER]
    end_dates = _compute_end_dates(rows, sale_ids, sources)
    row_end_dates = numbers.map(end_dates)

    linked = rows[sale_ids.duplicated(keep=False)]
    values = linked.drop(columns=[SOURCE_NUMBER, SOURCE_ROW, PRICE_DATE]).assign(_sale_id=sale_ids[linked.index])
    hashes = pd.util.hash_pandas_object(values, index=False)
    copy_keys = [hashes, hashes.groupby([hashes, linked[SOURCE_NUMBER]]).cumcount()]
    linked_end_dates = row_end_dates[linked.index]
    earlier_end_dates = linked_end_dates.groupby(copy_keys).cummax().groupby(copy_keys).shift()
    is_repeat = (linked_end_dates <= earlier_end_dates).reindex(rows.index, fill_value=False)

    sale_rows = rows[~rows[IS_UNSOLD]]
    lines = sale_rows.reindex(columns=[WITHDRAWN, PRICE, SALE_DATE]).assign(_sale_id=sale_ids)
    is_known_sale = sale_rows[SOURCE_NUMBER] != sale_rows[SOURCE_NUMBER].groupby(sale_ids).transform("first")
    is_consistent = (~is_known_sale | lines.duplicated()).groupby(sale_rows[SOURCE_NUMBER])
    is_export = (is_consistent.sum() >= _MIN_EXPORT_ROW_COUNT) & (is_consistent.mean() >= 0.5)

    latest_end_dates = end_dates.cummax()
    rank_dates = end_dates.where(is_export.reindex(end_dates.index, fill_value=False), latest_end_dates)
    rank_keys = pd.DataFrame(
        {
            "date": numbers.map(rank_dates).mask(is_forced, numbers.map(latest_end_dates)),
            "position": end_dates.index.get_indexer(numbers),
            "forced_row_id": rows.index * is_forced,
        }
    )
    file_ranks = rank_keys.groupby(list(rank_keys)).ngroup()
    return pd.DataFrame({FILE_END_DATE: row_end_dates, FILE_RANK: file_ranks, IS_REPEAT: is_repeat & ~is_forced})


def _compute_end_dates(rows: pd.DataFrame, sale_ids: pd.Series, sources: Sequence[SourceFile]) -> pd.Series:
    """Return each source's latest date, by source number in the order of `rows`. Undated sources share the epoch."""
    numbers = rows[SOURCE_NUMBER]
    dates = rows[PRICE_DATE].mask(rows[IS_UNSOLD])
    if SALE_DATE in rows:
        # An invoice counts at its earliest date in any file, or a date corrected backwards would age its file.
        invoice_dates = rows[SALE_DATE].mask(rows[WITHDRAWN])
        line_keys = [sale_ids, rows[PRICE]]
        is_shifted = invoice_dates.notna() & (invoice_dates.groupby([*line_keys, numbers]).transform("size") == 1)
        dates = dates.mask(is_shifted, invoice_dates.groupby(line_keys).transform("min"))
    import_dates = pd.to_datetime(
        pd.Series({source.metadata.number: source.metadata.import_date for source in sources})
    )
    end_dates = dates.groupby(numbers, sort=False).max()
    import_dates = import_dates[end_dates.index].astype(end_dates.dtype)
    has_only_unsold_rows = rows[IS_UNSOLD].groupby(numbers, sort=False).all()
    return end_dates.mask(has_only_unsold_rows | (end_dates > import_dates), import_dates).fillna(pd.Timestamp(0))
