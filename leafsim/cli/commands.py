"""The subcommands, each a `run_<name>_command` function that raises `LeafSimError` for a user error."""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from leafsim.dealer.amount_rule import AmountRule
from leafsim.dealer.appraisal import MAX_AMOUNT
from leafsim.dealer.batch_pricing import ESTIMATE, PricedInventory, price_inventory
from leafsim.dealer.bids import BidList, BuyingCosts, get_lot_numbers
from leafsim.errors import ErrorCode, LeafSimError
from leafsim.filesystem import write_atomic
from leafsim.ingest import ImportOptions, RejectionReason, UploadedFile, read_tables
from leafsim.ingest.trade_columns import LOT_FIELDS
from leafsim.markets import GUIDE_MARKET_NAME, Market, built_in, import_report, operations
from leafsim.markets.adverts.imports import PendingAdverts, prepare_advert_import
from leafsim.markets.imports import PendingImport, prepare_import
from leafsim.presentation import exports
from leafsim.presentation.evidence_age import describe_index_update
from leafsim.pricing.valuation_date import parse_iso_date
from leafsim.services import Workspace, backup_service, dealer_service, market_tasks
from leafsim.services.job_queue import TaskResult
from leafsim.storage import backup, market_directory, market_repository
from leafsim.storage.user_files import load_preferences
from leafsim.vehicles.basis import ADVERTISED, SOLD
from leafsim.vehicles.formatting import pluralize
from leafsim.vehicles.schema import PRICE, SELLER
from leafsim.vehicles.text import normalize_key

_JSON_METRIC_DECIMALS = 4
_EXPORTERS_BY_SUFFIX = {".csv": exports.build_priced_csv, ".xlsx": exports.build_priced_workbook}


def run_learn_command(options: argparse.Namespace) -> None:
    """Import `options.files`, train and save the market `options.name`, and print a summary."""
    if options.add and options.on_top_of:
        raise LeafSimError(
            "A market keeps its base market. Leave out --on-top-of when adding to it.",
            code=ErrorCode.INVALID_ARGUMENT,
        )
    workspace = Workspace()
    target = Market.open(options.name, print_progress) if options.add else None
    existing = workspace.find_market(options.name) if options.add or options.replace else None
    replaced_version = existing.version if existing else None
    if not target:
        workspace.check_can_save(options.name, replaced_version)
    validate_output_paths(options.files, [options.left_out])

    if _is_advert_import(options, target):
        _add_adverts(options, workspace, target, replaced_version)
        return
    advert_market = target if target and target.has_only_adverts else None
    if advert_market:
        target, options.on_top_of = None, GUIDE_MARKET_NAME
    pending = _prepare_from_arguments(options, target)
    if options.left_out:
        write_output_file(options.left_out, exports.to_csv(pending.report.excluded_rows))
    task = market_tasks.create_training_task(
        workspace,
        options.name,
        pending,
        replaced_version,
        advert_market=advert_market,
        is_separate=bool(existing and existing.origin.is_separate),
    )
    task_result = task(print_progress)

    if options.json:
        print(json.dumps(_build_json_summary(Market.open(task_result.market_name), pending, task_result)))
        return
    columns = pending.sales.options.columns
    print("Read", ", ".join(f"{role} from “{header}”" for role, header in columns.items() if header))
    print(*task_result.summary_lines, *pending.notes, sep="\n")
    for header, reason in task_result.ignored_columns.items():
        print(f"“{header}” {reason}.")


def run_price_command(options: argparse.Namespace) -> None:
    """Price each vehicle in `options.file`, and write the result with any bids and comparables."""
    export = _EXPORTERS_BY_SUFFIX.get(options.out.suffix.lower())
    if not export:
        raise LeafSimError(
            f"--out must end in .csv or .xlsx, not “{options.out.name}”.", code=ErrorCode.UNSUPPORTED_OUTPUT_FORMAT
        )
    _validate_bid_arguments(options)
    validate_output_paths([options.file], [options.out, options.comparables])
    tables = read_tables([UploadedFile.from_path(options.file)], options.sheet, purpose="stock")
    workspace = Workspace()
    market = workspace.add_dealer_stock(Market.open(options.market, print_progress))
    import_options = parse_import_options(options)
    lot_columns = {
        role: import_options.columns.pop(role) for role in LOT_FIELDS if options.bid and role in import_options.columns
    }
    inventory = price_inventory(
        market, tables, import_options, options.on, bool(options.comparables), load_preferences().vat_rate
    )
    if options.sound:
        inventory = inventory.mark_sound(_find_lot_rows(inventory, options.sound, lot_columns))
    if options.bid:
        bids = _build_bid_list(inventory, options, lot_columns)
        inventory = bids.inventory_with_bids
        print_to_stderr(bids.format_cost_assumptions(market.basis))

    write_output_file(options.out, export(inventory))
    if options.comparables:
        write_output_file(options.comparables, exports.to_csv(inventory.build_comparables_table()))
    for note in inventory.imported.notes:
        print_to_stderr(note)
    ambiguity = inventory.imported.ambiguity
    if ambiguity:
        print_to_stderr(f"A column was left out. {ambiguity} Use {ambiguity.option}.")
    priced_count, row_count = inventory.output_columns[ESTIMATE].count(), len(inventory.output_columns)
    print(f"Priced {priced_count:,} of {row_count:,} cars from {market.name}: {market}. {inventory.summary_lines[0]}")


def run_undo_command(options: argparse.Namespace) -> None:
    """Revert the last import into `options.market`, and print a summary."""
    market = Market.open(options.market, print_progress)
    task_result = market_tasks.create_undo_task(Workspace(), market)(print_progress)
    print(*task_result.summary_lines, sep="\n")


def run_export_command(options: argparse.Namespace) -> None:
    """Write the workspace's appraisals, inventory, sales and backtest to the workbook `options.out`."""
    if options.out.suffix.lower() != ".xlsx":
        raise LeafSimError(
            f"--out must end in .xlsx, not “{options.out.name}”.", code=ErrorCode.UNSUPPORTED_OUTPUT_FORMAT
        )
    validate_output_paths([], [options.out])
    write_output_file(options.out, dealer_service.export_workspace_workbook(Workspace()))
    print(f"Wrote your appraisals, stock, sales and track record to {options.out}.")


def run_backup_command(options: argparse.Namespace) -> None:
    """Write a backup of the book, markets and preferences to `options.out`."""
    if options.out.suffix.lower() != ".zip":
        raise LeafSimError(
            f"--out must end in .zip, not “{options.out.name}”.", code=ErrorCode.UNSUPPORTED_OUTPUT_FORMAT
        )
    validate_output_paths([], [options.out])
    summary = backup.save_backup(options.out)
    print(f"Wrote {backup_service.describe_contents(summary)} to {options.out}.")
    if summary.skipped_paths:
        raise LeafSimError(backup_service.describe_skipped_paths(summary), code=ErrorCode.STORED_DATA_UNREADABLE)


def run_restore_command(options: argparse.Namespace) -> None:
    """Restore the backup `options.file`, and print where the replaced data is."""
    print(backup_service.describe_restore(backup.restore_backup(options.file)))


def run_markets_command(options: argparse.Namespace) -> None:
    """Print each market's name and description, or its error if it is unreadable."""
    for entry in map(market_directory.verify_checksums, market_repository.list_markets()):
        description = f"{entry.basis} ({entry.basis.currency}, {entry.basis.unit})"
        if entry.origin.base_name:
            description += f", plus {entry.origin.base_name}"
        if entry.advert_files:
            description += f", with {pluralize(len(entry.advert_files), 'file')} of sellers' adverts"
        print(f"{entry.name}\t{entry.error_message or description}")
    print(f"{GUIDE_MARKET_NAME}\t{built_in.get_guide_basis()}; built in")


def run_update_command(options: argparse.Namespace) -> None:
    """Download later months of the official price index, and print a summary."""
    print(describe_index_update(Workspace().update_price_index()))


def print_to_stderr(message: str) -> None:
    """Print `message` to stderr, so that stdout holds only the result."""
    print(message, file=sys.stderr)


def print_progress(fraction: float, message: str) -> None:
    """Print a progress line to stderr."""
    print_to_stderr(f"{fraction:4.0%} {message}")


def parse_import_options(options: argparse.Namespace) -> ImportOptions:
    """Return the import options that `learn` and `price` share. Raise `LeafSimError` for a malformed --column."""
    columns = {}
    for pair in options.column:
        role, separator, header = pair.partition("=")
        if not separator:
            raise LeafSimError(
                f"--column takes ROLE=HEADER, such as price=Amount, not “{pair}”.", code=ErrorCode.INVALID_ARGUMENT
            )
        columns[role.strip().lower()] = header
    return ImportOptions(columns, unit=options.unit, date_order=options.date_order, price_scale=options.price_scale)


def validate_output_paths(inputs: list[Path], outputs: list[Path | None]) -> None:
    """Raise `LeafSimError` if an output is unwritable or is the same file as an input or another output.

    Commands call this first, so that no computation is lost to a failed write.
    """
    used_paths = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        target = path.resolve()
        if target in used_paths:
            raise LeafSimError(
                f"Writing {path} would overwrite another file of this command. Choose another name.",
                code=ErrorCode.OUTPUT_PATH_CONFLICT,
            )
        if not target.parent.is_dir():
            raise LeafSimError(
                f"The folder {path.parent} does not exist. Make it, or choose another.",
                code=ErrorCode.OUTPUT_DIRECTORY_NOT_FOUND,
            )
        used_paths.add(target)
        if target.exists() and not target.is_file():
            continue
        try:
            TemporaryFile(dir=target.parent).close()
        except OSError as error:
            raise LeafSimError(
                f"Cannot write in {path.parent}: {error.strerror}. Choose another folder.", code=ErrorCode.WRITE_FAILED
            ) from error


def write_output_file(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically. Raise `LeafSimError` on failure."""
    try:
        write_atomic(path, content)
    except OSError as error:
        raise LeafSimError(
            f"Cannot write {path}: {error.strerror}. Close it if it is open, or choose another.",
            code=ErrorCode.WRITE_FAILED,
        ) from error


def _is_advert_import(options: argparse.Namespace, target: Market | None) -> bool:
    """Return whether the files are other sellers' adverts, and not rows to train the market on."""
    if options.seller is not None or parse_import_options(options).columns.get(SELLER):
        return True
    return (
        options.prices == ADVERTISED
        and target is not None
        and (target.has_only_adverts or target.basis.price_kind == SOLD)
    )


def _add_adverts(
    options: argparse.Namespace, workspace: Workspace, target: Market | None, replaced_version: str | None
) -> None:
    """Add `options.files` as sellers' adverts to `target`, or to a new market on the guide, and print a summary."""
    if options.prices == SOLD or not built_in.is_built_in(options.on_top_of or GUIDE_MARKET_NAME):
        raise LeafSimError(
            "A seller's prices are adverts, which join the UK guide or a market that exists.",
            "--add --prices advertised",
            code=ErrorCode.INVALID_ARGUMENT,
        )
    if target:
        replaced_version, target = target.version, operations.get_advert_target(target)
    else:
        dealer_market = workspace.find_dealer_market()
        is_separate = dealer_market is not None and dealer_market.version != replaced_version
        target = operations.build_guide_based_market(market_repository.validate_market_name(options.name), is_separate)
    print_progress(0, "Reading")
    pending = prepare_advert_import(
        read_tables(map(UploadedFile.from_path, options.files), options.sheet),
        _parse_learn_options(options),
        target,
        options.seller,
        parse_iso_date(options.as_of) if options.as_of else None,
    )
    if options.left_out:
        write_output_file(options.left_out, exports.to_csv(pending.excluded_rows))
    task_result = market_tasks.create_advert_task(workspace, pending, replaced_version)(print_progress)
    if options.json:
        print(json.dumps(_build_advert_json_summary(pending)))
    else:
        print(*task_result.summary_lines, *pending.notes, sep="\n")


def _build_advert_json_summary(pending: PendingAdverts) -> dict[str, Any]:
    """Return the object that `learn --json` prints for sellers' adverts. Its keys are a public interface."""
    market, changes = pending.target, pending.changes
    return {
        "name": market.name,
        "cars": 0 if market.has_only_adverts else market.basis.vehicle_count,
        "adverts": len(pending.adverts.fitted.adverts.table) if pending.adverts.fitted else 0,
        "sellers": pending.metadata.sellers,
        "new": changes.new,
        "corrected": changes.repriced,
        "withdrawn": changes.gone,
        "already_there": changes.unchanged,
        "left_out": pending.exclusion_counts,
        "currency": market.basis.currency,
        "unit": market.basis.unit,
        "prices": ADVERTISED,
        "as_of": pending.metadata.as_of,
        "columns": pending.parsed.options.columns,
        "notes": pending.notes,
    }


def _parse_learn_options(options: argparse.Namespace) -> ImportOptions:
    return replace(
        parse_import_options(options),
        extra_feature_headers=options.detail,
        currency=options.currency,
        price_kind=options.prices,
        skip_bad_rows=options.skip_bad_rows,
    )


def _prepare_from_arguments(options: argparse.Namespace, target: Market | None) -> PendingImport:
    """Return the pending import of `options.files`, to be appended to `target` if there is one."""
    as_of = parse_iso_date(options.as_of) if options.as_of else None
    base = Market.open(options.on_top_of, print_progress) if options.on_top_of else None
    import_options = _parse_learn_options(options)
    print_progress(0, "Reading")
    uploads = map(UploadedFile.from_path, options.files)
    # The tables are not bound to a name here, so they are freed before training.
    return prepare_import(read_tables(uploads, options.sheet), import_options, target=target, base=base, as_of=as_of)


def _build_json_summary(market: Market, pending: PendingImport, task_result: TaskResult) -> dict[str, Any]:
    """Return the object that `learn --json` prints. Its keys are a public interface."""
    basis, report = market.basis, market.holdout_report
    return {
        "name": market.name,
        "cars": basis.vehicle_count,
        "median_price": market.vehicles[PRICE].median(),
        "new": pending.report.count_outcome(import_report.OUTCOME_NEW),
        "corrected": pending.report.count_outcome(import_report.OUTCOME_CORRECTED),
        "withdrawn": pending.report.count_outcome(import_report.OUTCOME_WITHDRAWN),
        "already_there": pending.report.count_outcome(RejectionReason.ALREADY_IMPORTED),
        "left_out": pending.report.exclusion_counts,
        "currency": basis.currency,
        "unit": basis.unit,
        "prices": basis.price_kind,
        "as_of": basis.as_of,
        "columns": pending.sales.options.columns,
        "details": market.catalogue.extra_features,
        "not_learned": task_result.ignored_columns,
        "notes": pending.notes,
        "own_share": market.dealer_weight,
        "median_error": round(report.holdout.median_ape, _JSON_METRIC_DECIMALS),
        "mape": round(report.holdout.mape, _JSON_METRIC_DECIMALS),
        "range_holds": round(report.coverage, _JSON_METRIC_DECIMALS),
        "range_holds_between": [round(bound, _JSON_METRIC_DECIMALS) for bound in report.coverage_interval],
        "tested": len(report.predictions),
    }


def _find_lot_rows(inventory: PricedInventory, lots: list[str], lot_columns: dict[str, str]) -> set[int]:
    """Return the row of each of `lots`. Raise `LeafSimError` unless each names exactly one row."""
    lot_keys = get_lot_numbers(inventory, lot_columns).map(normalize_key)
    rows = set()
    for lot in lots:
        matches = lot_keys.index[lot_keys == normalize_key(lot)]
        if len(matches) != 1:
            raise LeafSimError(
                f"--sound “{lot}” matches {len(matches)} rows. Give one lot number or reference.",
                code=ErrorCode.INVALID_ARGUMENT,
            )
        rows.add(int(matches[0]))
    return rows


def _validate_bid_arguments(options: argparse.Namespace) -> None:
    """Raise `LeafSimError` if --costs or --profit is out of range or is given without --bid."""
    amounts = [amount for amount in (options.costs, options.profit) if amount is not None]
    if amounts and not options.bid:
        raise LeafSimError("--costs and --profit are for working out bids.", "--bid", code=ErrorCode.INVALID_ARGUMENT)
    if not all(0 <= amount <= MAX_AMOUNT for amount in amounts):
        raise LeafSimError(
            "--costs and --profit take an amount of 0 or more, such as 750.", code=ErrorCode.INVALID_ARGUMENT
        )


def _build_bid_list(inventory: PricedInventory, options: argparse.Namespace, lot_columns: dict[str, str]) -> BidList:
    """Return the bid list under the saved preferences, overridden by --costs and --profit."""
    preferences = load_preferences()
    terms, costs = preferences.build_deal_terms(inventory.market.basis.currency), preferences.buying_costs
    if options.profit is not None:
        terms = replace(terms, target_profit=AmountRule.from_amount(options.profit))
    if options.costs is not None:
        terms, costs = replace(terms, preparation_cost=0), BuyingCosts.from_flat_cost(options.costs)
    return BidList(inventory, terms, costs, lot_columns)
