"""Report the outcome of each row of an import."""

from dataclasses import dataclass

import pandas as pd

from leafsim.ingest.validation import RejectionReason, count_rejections
from leafsim.markets.ledger import IS_ADD_ON, IS_AUTHORITATIVE, IS_IGNORED, Ledger, compute_line_hashes
from leafsim.markets.record_linkage import SALE_ID
from leafsim.markets.source_file import PRICE_DATE, SOURCE_NUMBER, SourceFile
from leafsim.vehicles.schema import (
    ATTRIBUTES,
    DERIVATIVE,
    ID_COLUMNS,
    PRICE,
    PURCHASE_COLUMNS,
    SALE_DATE,
    SALE_TYPE,
    SOURCE_FILE,
    SOURCE_ROW,
    WITHDRAWN,
    select_extra_feature_columns,
    select_present_columns,
)

OUTCOME_NEW = "new"
OUTCOME_CORRECTED = "corrected"
OUTCOME_WITHDRAWN = "withdrawn"
CHANGE_OUTCOMES = (OUTCOME_NEW, OUTCOME_CORRECTED, OUTCOME_WITHDRAWN)

FILE_NAME_COLUMN, ROW_NUMBER_COLUMN = "From file", "Row in file"
OUTCOME_COLUMN, EXCLUSION_REASON_COLUMN = "What happened", "Left out because"
PREVIOUS_PRICE_COLUMN = "earlier_price"


@dataclass(frozen=True)
class ImportReport:
    """Hold the outcome of every parsed row and the reason for every rejected row."""

    parsed_rows: pd.DataFrame  # file, row number and outcome, then identifiers, attributes, prices and sale date
    rejected_rows: pd.DataFrame  # file, row number and reason, then the original cells
    excluded_rows: pd.DataFrame  # the same columns, for every row that does not change the market, in file order

    def count_outcome(self, outcome: str) -> int:
        """Return the number of parsed rows with `outcome`."""
        return int((self.parsed_rows[OUTCOME_COLUMN] == outcome).sum())

    @property
    def has_changes(self) -> bool:
        """Return whether any row adds, corrects or withdraws a sale."""
        return bool(self.parsed_rows[OUTCOME_COLUMN].isin(CHANGE_OUTCOMES).any())

    @property
    def exclusion_counts(self) -> dict[RejectionReason, int]:
        """Return the number of excluded rows per reason."""
        return count_rejections(self.excluded_rows[EXCLUSION_REASON_COLUMN])

    @property
    def all_rows(self) -> pd.DataFrame:
        """Return the parsed and rejected rows, with their outcomes, in file order."""
        return _concat_in_file_order(
            self.parsed_rows, self.rejected_rows.rename(columns={EXCLUSION_REASON_COLUMN: OUTCOME_COLUMN})
        )


def build_import_report(
    new_sources: list[SourceFile],
    before: Ledger | None,
    after: Ledger,
    outlier_rows: pd.DataFrame,
    rejected_rows: pd.DataFrame,
    source_cells: dict[str, pd.DataFrame],
) -> ImportReport:
    """Return the report for `new_sources` from the ledgers `before` and `after` the import.

    `outlier_rows` are the parsed rows that were excluded as price outliers. `source_cells` maps each file name to its
    original cells; a file that it lacks is reported without them.
    """
    file_names = {source.metadata.number: source.metadata.file_name for source in new_sources}
    rows = after.rows[after.rows[SOURCE_NUMBER].isin(file_names)]
    previous_sales = before.sales if before else after.sales.iloc[:0]
    was_active = rows[SALE_ID].isin(previous_sales.index)
    is_active = rows[SALE_ID].isin(after.sales.index)
    is_effective = ~rows[IS_IGNORED] & ~rows[IS_ADD_ON]
    is_known = pd.Series(False, rows.index)
    if before:
        earlier_rows = after.rows.drop(rows.index)
        is_current = earlier_rows[[IS_AUTHORITATIVE, WITHDRAWN, IS_ADD_ON]].any(axis=1)
        is_known = compute_line_hashes(rows).isin(compute_line_hashes(earlier_rows[is_current]))

    def select_last_per_sale(mask: pd.Series) -> pd.Series:
        return mask & ~rows[SALE_ID].where(mask).duplicated(keep="last")

    # Later assignments take precedence.
    outcome = pd.Series(RejectionReason.SUPERSEDED, rows.index, dtype=object)
    outcome[rows[WITHDRAWN] | ~is_active] = RejectionReason.NOT_COMPLETED
    outcome[rows[IS_ADD_ON]] = RejectionReason.ADD_ON
    outcome[is_active & was_active & (rows[IS_AUTHORITATIVE] | is_known)] = RejectionReason.ALREADY_IMPORTED
    outcome[rows[IS_IGNORED]] = RejectionReason.OVERRULED
    outcome[rows[SALE_ID].isin(after.removed_sales.index)] = RejectionReason.REMOVED_BY_USER
    outcome[select_last_per_sale(rows[WITHDRAWN] & is_effective & was_active & ~is_active)] = OUTCOME_WITHDRAWN
    # A sale can change without a new authoritative row: by a partial credit, or by a value that was missing.
    is_candidate = is_effective & is_active
    has_authoritative_row = rows[SALE_ID].isin(rows.loc[rows[IS_AUTHORITATIVE], SALE_ID])
    is_decisive = is_active & rows[IS_AUTHORITATIVE] | select_last_per_sale(is_candidate & ~has_authoritative_row)
    outcome[is_decisive & ~was_active] = OUTCOME_NEW
    outcome[is_decisive & rows[SALE_ID].isin(_find_amended_sale_ids(previous_sales, after.sales))] = OUTCOME_CORRECTED

    previous_price = (
        rows[SALE_ID].map(previous_sales[PRICE]).where(outcome.isin([OUTCOME_CORRECTED, OUTCOME_WITHDRAWN]))
    )
    rows = rows.assign(
        **{
            SOURCE_FILE: rows[SOURCE_NUMBER].map(file_names),
            OUTCOME_COLUMN: outcome,
            PREVIOUS_PRICE_COLUMN: previous_price,
        }
    )
    # A rejected row that is stored as a withdrawal is reported once: as rejected, unless it withdraws a sale.
    row_keys = pd.MultiIndex.from_frame(rows[[SOURCE_FILE, SOURCE_ROW]])
    rejected_keys = pd.MultiIndex.from_frame(rejected_rows[[FILE_NAME_COLUMN, ROW_NUMBER_COLUMN]])
    is_change = outcome.isin(CHANGE_OUTCOMES).to_numpy()
    rejected_rows = rejected_rows[~rejected_keys.isin(row_keys[is_change & rows[WITHDRAWN].to_numpy()])]
    is_rejected = rows[WITHDRAWN].to_numpy() & ~is_change
    is_rejected[is_rejected] = row_keys[is_rejected].isin(rejected_keys)
    rows = rows[~is_rejected]
    parsed_rows = pd.concat(
        [rows, outlier_rows.assign(**{OUTCOME_COLUMN: RejectionReason.PRICE_OUTLIER})], ignore_index=True
    )
    parsed_rows = parsed_rows[
        select_present_columns(
            [
                SOURCE_FILE,
                SOURCE_ROW,
                OUTCOME_COLUMN,
                *ID_COLUMNS,
                *ATTRIBUTES,
                PRICE,
                PREVIOUS_PRICE_COLUMN,
                SALE_DATE,
            ],
            parsed_rows,
        )
    ]
    parsed_rows = _concat_in_file_order(
        parsed_rows.rename(columns={SOURCE_FILE: FILE_NAME_COLUMN, SOURCE_ROW: ROW_NUMBER_COLUMN})
    )
    excluded_tables = _join_source_cells(parsed_rows[~parsed_rows[OUTCOME_COLUMN].isin(CHANGE_OUTCOMES)], source_cells)
    return ImportReport(parsed_rows, rejected_rows, _concat_in_file_order(rejected_rows, *excluded_tables))


def _join_source_cells(rows: pd.DataFrame, source_cells: dict[str, pd.DataFrame]) -> list[pd.DataFrame]:
    """Return one table per file, with the file name, row number, reason and original cells of each of `rows`."""
    columns = [FILE_NAME_COLUMN, ROW_NUMBER_COLUMN, EXCLUSION_REASON_COLUMN]
    reasons = rows.rename(columns={OUTCOME_COLUMN: EXCLUSION_REASON_COLUMN})[columns]
    return [
        file_reasons.join(
            source_cells.get(str(file_name), pd.DataFrame()).drop(columns=columns, errors="ignore"),
            on=ROW_NUMBER_COLUMN,
        )
        for file_name, file_reasons in reasons.groupby(FILE_NAME_COLUMN)
    ]


def _find_amended_sale_ids(before: pd.DataFrame, after: pd.DataFrame) -> pd.Index:
    """Return the ids of the sales in which a value has changed, or a missing value has been supplied."""
    shared_ids = before.index.intersection(after.index)
    extra_features = select_extra_feature_columns(after.columns.drop([SOURCE_NUMBER, PRICE_DATE]))
    label_columns = [*ID_COLUMNS, DERIVATIVE]  # whose spelling varies between exports
    compared_columns = [*ATTRIBUTES, PRICE, SALE_DATE, *PURCHASE_COLUMNS, SALE_TYPE, *extra_features, *label_columns]
    amended = pd.Series(False, shared_ids)
    for name in select_present_columns(compared_columns, after):
        new = after.loc[shared_ids, name]
        if name not in before:
            amended |= new.notna()
            continue
        old = before.loc[shared_ids, name]
        amended |= old.isna() & new.notna()
        if name in label_columns:
            continue
        if old.dtype == "category" or new.dtype == "category":
            if old.dtype.name != new.dtype.name:
                continue  # the column changed type, which the import notes report
            old, new = old.astype("str").str.casefold(), new.astype("str").str.casefold()
        amended |= old.notna() & new.notna() & (old != new)
    return shared_ids[amended]


def _concat_in_file_order(*tables: pd.DataFrame) -> pd.DataFrame:
    """Return `tables` concatenated and sorted by file name and row number."""
    nonempty_tables = [table for table in tables if len(table)] or tables[:1]
    return pd.concat(nonempty_tables).sort_values(
        [FILE_NAME_COLUMN, ROW_NUMBER_COLUMN], kind="stable", ignore_index=True
    )
