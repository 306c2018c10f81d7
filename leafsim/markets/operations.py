"""Apply changes to a market. Each returns a new version, retrained from its sources and not yet saved."""

from collections.abc import Collection
from dataclasses import replace
from uuid import uuid4

from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest import ImportOptions
from leafsim.ingest.validation import format_rejection_counts
from leafsim.markets import datasets
from leafsim.markets.adverts.advert_file import AdvertFile
from leafsim.markets.adverts.imports import PendingAdverts
from leafsim.markets.adverts.training import attach_advert_files
from leafsim.markets.built_in import GUIDE_MARKET_NAME
from leafsim.markets.imports import PendingImport
from leafsim.markets.ledger import Ledger, compute_line_hashes, find_removed_row_ids
from leafsim.markets.market import Market
from leafsim.markets.market_data import Provenance
from leafsim.markets.overrules import OverruleAction
from leafsim.markets.record_linkage import SALE_ID
from leafsim.markets.source_file import SOURCE_NUMBER, SourceFile
from leafsim.markets.training import train_market, validate_training_data
from leafsim.pricing.training.base_market import BaseMarket
from leafsim.progress import ProgressCallback, ignore_progress


def validate_pending_import(pending: PendingImport) -> None:
    """Raise `LeafSimError` if `pending` changes nothing or leaves insufficient training data."""
    report = pending.report
    exclusion_summary = format_rejection_counts(report.exclusion_counts)
    if pending.target and not pending.has_changes:
        name = pending.target.name
        raise LeafSimError(
            f"“{name}” already has every usable sale in this file, so it is unchanged: {exclusion_summary}.",
            code=ErrorCode.NO_NEW_ROWS,
        )
    validate_training_data(pending.ledger.sales, pending.basis, pending.provenance.base_basis, exclusion_summary)


def apply_import(name: str, pending: PendingImport, progress: ProgressCallback = ignore_progress) -> Market:
    """Return a new market called `name`, or `pending.target` retrained with the new sources."""
    validate_pending_import(pending)
    if pending.target:
        return _retrain_market(pending.target, pending.sources, pending.provenance, progress, pending.ledger)
    base = BaseMarket.from_artifacts(pending.base.artifacts, pending.base.basis.unit) if pending.base else None
    market = Market.from_data(
        train_market(name, pending.sources, pending.basis, pending.provenance, base, progress, pending.ledger)
    )
    if market.provenance.is_public:
        datasets.validate_against_guide(market)
    return market


def build_guide_based_market(name: str, is_separate: bool = False) -> Market:
    """Return an unsaved market called `name` that is the current guide, ready for sellers' adverts."""
    guide = Market.open(GUIDE_MARKET_NAME)
    return replace(guide, name=name, version=_generate_version(), provenance=Provenance(is_separate=is_separate))


def get_advert_target(market: Market) -> Market:
    """Return `market` as adverts are to be fitted to it: without stock, and on the current guide if it has no sales."""
    require_mutable_market(market)
    if not market.has_only_adverts:
        return market.with_stock(None)
    renewed = build_guide_based_market(market.name, market.provenance.is_separate)
    return replace(renewed, version=market.version, adverts=market.adverts)


def apply_advert_import(pending: PendingAdverts) -> Market:
    """Return `pending.target` with the new adverts. Raise `LeafSimError` if it already has them."""
    if not pending.has_changes:
        raise LeafSimError(
            f"“{pending.target.name}” already has these adverts, so it is unchanged.", code=ErrorCode.NO_NEW_ROWS
        )
    return replace(pending.target, version=_generate_version(), adverts=pending.adverts)


def remove_advert_file(market: Market, number: int) -> Market:
    """Return `market` without the advert file `number`. That seller's previous file is then their latest."""
    files = [file for file in market.adverts.files if file.metadata.number != number]
    return replace(attach_advert_files(get_advert_target(market), files), version=_generate_version())


def find_advert_file_to_undo(market: Market) -> AdvertFile | None:
    """Return the most recent import if it was of adverts, or else None."""
    last_import_number = max((source.metadata.import_number for source in market.sources), default=0)
    last_files = market.adverts.files[-1:]
    return next((file for file in last_files if file.metadata.after_import_number >= last_import_number), None)


def get_last_import_sources(market: Market) -> list[SourceFile]:
    """Return the source files of the most recent import of sales."""
    last_import_number = max((source.metadata.import_number for source in market.sources), default=0)
    return [source for source in market.sources if source.metadata.import_number == last_import_number]


def undo_last_import(market: Market, progress: ProgressCallback = ignore_progress) -> Market:
    """Return `market` without its last import, which reverts that import's corrections and withdrawals."""
    if advert_file := find_advert_file_to_undo(market):
        return remove_advert_file(market, advert_file.metadata.number)
    return remove_source_files(market, [source.metadata.number for source in get_last_import_sources(market)], progress)


def remove_source_files(
    market: Market, source_numbers: list[int], progress: ProgressCallback = ignore_progress
) -> Market:
    """Return `market` without `source_numbers`. Raise `LeafSimError` if it is read-only or would be empty."""
    require_mutable_market(market)
    sources = [source for source in market.sources if source.metadata.number not in source_numbers]
    if not sources and market.adverts.files and market.is_guide_based:
        guide_based = build_guide_based_market(market.name, market.provenance.is_separate)
        return attach_advert_files(guide_based, market.adverts.files)
    if not sources:
        raise LeafSimError(
            f"That would leave “{market.name}” with no cars. Delete the market instead.",
            code=ErrorCode.MARKET_WOULD_BE_EMPTY,
        )
    # A later source may reuse the numbers, and therefore the row ids, so no decision may refer to a removed row.
    rows = market.ledger.rows
    is_dropped = rows[SOURCE_NUMBER].isin(source_numbers)
    removed_sale_ids = rows.loc[find_removed_row_ids(market.sources, market.provenance), SALE_ID]
    is_removed = rows[SALE_ID].isin(removed_sale_ids)
    digests = {*market.provenance.removed_row_digests, *_get_row_digests(market, rows.index[is_removed & is_dropped])}
    provenance = replace(
        market.provenance,
        import_options=sources[-1].metadata.import_options or _reset_import_options(market),
        removed_row_ids=tuple(rows.index[is_removed & ~is_dropped].sort_values().tolist()),
        removed_row_digests=tuple(sorted(digests)),
        overrules=_transfer_overrules(market, source_numbers),
    )
    return _retrain_market(market, sources, provenance, progress)


def remove_sale(market: Market, sale_id: int, progress: ProgressCallback = ignore_progress) -> Market:
    """Return `market` without `sale_id`. The sale stays excluded even if a later import repeats it."""
    removed_row_ids = {*market.provenance.removed_row_ids, *_get_sale_row_ids(market, sale_id)}
    return _retrain_market(
        market, market.sources, replace(market.provenance, removed_row_ids=tuple(removed_row_ids)), progress
    )


def restore_sale(market: Market, sale_id: int, progress: ProgressCallback = ignore_progress) -> Market:
    """Return `market` with the removed sale `sale_id` included again."""
    row_ids = _get_sale_row_ids(market, sale_id)
    provenance = replace(
        market.provenance,
        removed_row_ids=tuple(set(market.provenance.removed_row_ids) - set(row_ids)),
        removed_row_digests=tuple(
            sorted(set(market.provenance.removed_row_digests) - _get_row_digests(market, row_ids))
        ),
    )
    return _retrain_market(market, market.sources, provenance, progress)


def clear_overrules(market: Market, sale_id: int, progress: ProgressCallback = ignore_progress) -> Market:
    """Return `market` with the default treatment restored for every row of `sale_id`."""
    row_ids = _get_sale_row_ids(market, sale_id)
    overrules = {row_id: action for row_id, action in market.provenance.overrules.items() if row_id not in row_ids}
    return _retrain_market(market, market.sources, replace(market.provenance, overrules=overrules), progress)


def _transfer_overrules(market: Market, dropped_source_numbers: list[int]) -> dict[int, OverruleAction]:
    """Return the overrules of `market`, with each on a dropped row moved to the row's next copy, if it has one."""
    rows = market.ledger.rows.sort_index()
    hashes = compute_line_hashes(rows)
    remaining_hashes = hashes[~rows[SOURCE_NUMBER].isin(dropped_source_numbers)]
    overrules = {}
    for row_id, action in sorted(market.provenance.overrules.items()):
        copy_ids = remaining_hashes.index[(remaining_hashes == hashes[row_id]) & (remaining_hashes.index >= row_id)]
        if len(copy_ids):
            overrules[int(copy_ids[0])] = action
    return overrules


def _reset_import_options(market: Market) -> ImportOptions:
    """Return the options that hold for every file of `market`, for a source that does not record its own."""
    basis = market.basis
    return ImportOptions(currency=basis.currency, unit=basis.unit, price_kind=basis.price_kind)


def _get_row_digests(market: Market, row_ids: Collection[int]) -> set[str]:
    digests = set()
    for source in market.sources:
        source_row_ids = source.rows.index.intersection(list(row_ids))
        if len(source_row_ids):
            digests.update(source.row_digests[source_row_ids])
    return digests


def _get_sale_row_ids(market: Market, sale_id: int) -> list[int]:
    require_mutable_market(market)
    row_ids = market.ledger.get_row_ids(sale_id)
    if not row_ids:
        raise LeafSimError(
            f"“{market.name}” no longer has that sale. Look for it again.", code=ErrorCode.SALE_NOT_FOUND
        )
    return row_ids


def require_mutable_market(market: Market) -> None:
    """Raise `LeafSimError` if `market` is read-only."""
    if market.is_read_only:
        raise LeafSimError(f"“{market.title}” is public data, and is never altered.", code=ErrorCode.MARKET_READ_ONLY)


def _retrain_market(
    market: Market,
    sources: list[SourceFile],
    provenance: Provenance,
    progress: ProgressCallback,
    ledger: Ledger | None = None,
) -> Market:
    """Return `market` retrained on `sources`, with the current guide or its stored base rows as the base."""
    base = None
    if provenance.base_basis and provenance.base_basis.is_guide:
        guide = Market.open(GUIDE_MARKET_NAME)  # may be newer than the guide that the market was trained on
        base = BaseMarket.from_artifacts(guide.artifacts, guide.basis.unit)
        provenance = replace(provenance, base_basis=guide.basis)
    elif provenance.base_basis:
        base = BaseMarket.from_artifacts(market.artifacts, market.basis.unit)
    trained = Market.from_data(train_market(market.name, sources, market.basis, provenance, base, progress, ledger))
    return attach_advert_files(trained, market.adverts.files)


def _generate_version() -> str:
    return uuid4().hex[:12]
