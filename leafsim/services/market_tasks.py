"""Factories for the tasks that change markets.

Each validates its request immediately, raising LeafSimError, and returns the slow part as a task for the job queue.
"""

from collections.abc import Callable
from dataclasses import replace

from leafsim.dealer import backtest
from leafsim.dealer.backtest import Forecast
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.ingest import read_tables
from leafsim.markets import Market, datasets, operations
from leafsim.markets.adverts.imports import PendingAdverts
from leafsim.markets.adverts.training import attach_advert_files
from leafsim.markets.imports import PendingImport, prepare_import
from leafsim.presentation import advert_messages, messages
from leafsim.progress import ProgressCallback
from leafsim.services.job_queue import TaskResult
from leafsim.services.workspace import Workspace
from leafsim.storage import appraisals, market_repository
from leafsim.vehicles.basis import SOLD

type Task = Callable[[ProgressCallback], TaskResult]

DEALER_MARKET_NAME = "My market"  # by default
_DOWNLOAD_PROGRESS_FRACTION = 0.15  # of the progress bar


def create_training_task(
    workspace: Workspace,
    name: str,
    pending: PendingImport,
    replacing: str | None = None,
    *,
    advert_market: Market | None = None,
    is_separate: bool = False,
) -> Task:
    """Return a task that trains and saves a market from `pending`.

    It appends to `pending.target` if that is set. Otherwise it creates `name`, or overwrites the version `replacing`.
    `advert_market` is a market with only adverts, to which these are the first sales. A new market with `is_separate`
    never becomes the default.
    """
    if pending.target:
        name, replacing = pending.target.name, pending.target.version
    if advert_market:
        name, replacing = advert_market.name, advert_market.version
        is_separate = advert_market.provenance.is_separate
        if pending.basis.price_kind != SOLD:
            raise LeafSimError(
                "Nothing in this file shows that its cars sold. Add it as a seller's adverts, or say that they did.",
                "--prices sold or --prices advertised --seller NAME",
                code=ErrorCode.PRICE_KIND_MISMATCH,
            )
    if is_separate:
        pending = replace(pending, provenance=replace(pending.provenance, is_separate=True))
    name = market_repository.validate_market_name(name)
    workspace.check_can_save(name, replacing)
    operations.validate_pending_import(pending)

    def run_task(progress: ProgressCallback) -> TaskResult:
        market = operations.apply_import(name, pending, progress)
        if advert_market:
            market = attach_advert_files(market, advert_market.adverts.files)
        # Computed before saving: saving deletes the previous model, which the forecasts need.
        target = pending.target
        forecasts = backtest.compute_forecasts(target, pending.ledger.sales, pending.sources) if target else None
        workspace.save_market(market, replacing)
        backtest_lines = _record_forecasts(workspace, market, forecasts)
        result = _build_training_result(market, pending)
        result.summary_lines.extend(backtest_lines)
        return replace(result, is_new_market=replacing is None)

    return run_task


def open_advert_target(workspace: Workspace) -> Market:
    """Return the dealer's market, ready for sellers' adverts. If they have none, it is a new one on the guide."""
    if entry := workspace.find_dealer_market():
        return operations.get_advert_target(workspace.open_market(entry.name))
    return operations.build_guide_based_market(workspace.generate_market_name(DEALER_MARKET_NAME))


def create_advert_task(workspace: Workspace, pending: PendingAdverts, replacing: str | None) -> Task:
    """Return a task that saves `pending` over the version `replacing`, or as a new market if that is None."""
    workspace.check_can_save(pending.target.name, replacing)
    market = operations.apply_advert_import(pending)

    def run_task(progress: ProgressCallback) -> TaskResult:
        workspace.save_market(market, replacing)
        summary_lines = advert_messages.format_advert_import_summary(pending, is_saved=True)
        return TaskResult(market.name, summary_lines, is_new_market=replacing is None)

    return run_task


def create_remove_adverts_task(workspace: Workspace, market: Market, number: int) -> Task:
    """Return a task that removes the advert file `number` from `market`."""
    [name] = [file.metadata.file_name for file in market.adverts.files if file.metadata.number == number]
    return _create_update_task(
        workspace, market, f"Removed {name}.", lambda progress: operations.remove_advert_file(market, number)
    )


def create_undo_task(workspace: Workspace, market: Market) -> Task:
    """Return a task that reverts the last import into `market`."""
    names = ", ".join(source.metadata.file_name for source in operations.get_last_import_sources(market))
    if advert_file := operations.find_advert_file_to_undo(market):
        names = advert_file.metadata.file_name
    return _create_update_task(
        workspace,
        market,
        f"Undid the import of {names}.",
        lambda progress: operations.undo_last_import(market, progress),
    )


def create_remove_file_task(workspace: Workspace, market: Market, number: int) -> Task:
    """Return a task that removes source file `number` from `market`."""
    [name] = [source.metadata.file_name for source in market.sources if source.metadata.number == number]
    return _create_update_task(
        workspace,
        market,
        f"Removed {name}.",
        lambda progress: operations.remove_source_files(market, [number], progress),
    )


def create_remove_sale_task(workspace: Workspace, market: Market, sale_id: int) -> Task:
    """Return a task that removes the sale `sale_id` from `market`."""
    confirmation = f"Removed the {market.basis.singular_noun}."
    return _create_update_task(
        workspace, market, confirmation, lambda progress: operations.remove_sale(market, sale_id, progress)
    )


def create_restore_sale_task(workspace: Workspace, market: Market, sale_id: int) -> Task:
    """Return a task that restores the removed sale `sale_id` to `market`."""
    confirmation = f"Put the {market.basis.singular_noun} back."
    return _create_update_task(
        workspace, market, confirmation, lambda progress: operations.restore_sale(market, sale_id, progress)
    )


def create_clear_overrules_task(workspace: Workspace, market: Market, sale_id: int) -> Task:
    """Return a task that clears the overrules on the sale `sale_id` of `market`."""
    confirmation = f"The {market.basis.singular_noun} now follows your files."
    return _create_update_task(
        workspace, market, confirmation, lambda progress: operations.clear_overrules(market, sale_id, progress)
    )


def create_download_task(workspace: Workspace, dataset: datasets.PublicDataset) -> Task:
    """Return a task that downloads `dataset` and trains a market on it, unless an earlier job has done so.

    The market is saved to the data directory even in the demo, where all sessions share it.
    """
    market_repository.check_writable()

    def run_task(progress: ProgressCallback) -> TaskResult:
        existing = workspace.find_public_market(dataset)
        if existing:
            return TaskResult(existing.name, [f"“{existing.name}” is ready."])
        archive = datasets.download_dataset(
            dataset, lambda fraction, message: progress(fraction * _DOWNLOAD_PROGRESS_FRACTION, message)
        )
        progress(_DOWNLOAD_PROGRESS_FRACTION, "Reading the adverts")
        pending = prepare_import(read_tables([archive]))
        identified_dataset = datasets.identify_dataset(pending.basis)
        if not identified_dataset:
            raise LeafSimError(
                "What Kaggle sent is not the adverts that were expected, so it was not kept.",
                code=ErrorCode.DATASET_IMPLAUSIBLE,
            )

        def report_training_progress(fraction: float, message: str) -> None:
            progress(_DOWNLOAD_PROGRESS_FRACTION + fraction * (1 - _DOWNLOAD_PROGRESS_FRACTION), message)

        market = operations.apply_import(
            market_repository.generate_unique_name(identified_dataset.market_name, market_repository.list_markets()),
            pending,
            report_training_progress,
        )
        market_repository.save_market(market)
        entry = workspace.find_public_market(identified_dataset)
        return TaskResult(entry.name if entry else market.name, messages.format_training_summary(market))

    return run_task


def _create_update_task(
    workspace: Workspace, market: Market, confirmation: str, update: Callable[[ProgressCallback], Market]
) -> Task:
    """Return a task that saves the result of `update` over `market`, with `confirmation` as its first summary line."""
    operations.require_mutable_market(market)
    workspace.check_can_save(market.name, market.version)

    def run_task(progress: ProgressCallback) -> TaskResult:
        updated_market = update(progress)
        workspace.save_market(updated_market, market.version)
        return TaskResult(updated_market.name, [confirmation, *messages.format_training_summary(updated_market)])

    return run_task


def _record_forecasts(workspace: Workspace, market: Market, forecasts: list[Forecast] | None) -> list[str]:
    """Save `forecasts`, which is None for a new market, and return the summary lines about them."""
    try:
        if forecasts is None:
            appraisals.delete_forecasts(workspace.database, market.name)  # left by a deleted market with this name
            return []
        appraisals.save_forecasts(workspace.database, market.name, forecasts)
    except LeafSimError as error:
        return [f"The market was kept, but its track record was not. {error}"]
    drift_message = backtest.describe_market_drift(
        backtest.compute_monthly_metrics(backtest.join_forecasts_to_sales(forecasts, market))
    )
    return [drift_message] if drift_message else []


def _build_training_result(market: Market, pending: PendingImport) -> TaskResult:
    summary = [*messages.format_training_summary(market), *messages.format_import_summary(pending)]
    return TaskResult(market.name, summary, pending.report, messages.get_ignored_columns(market, pending.sales))
