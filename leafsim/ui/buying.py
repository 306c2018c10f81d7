"""Components of the Buying page: lot column mapping, damage overrides and the bid table."""

from contextlib import suppress

import streamlit as st

from leafsim.cache import IdentityKey
from leafsim.dealer.batch_pricing import CONFIDENCE, ESTIMATE, MAX_BID, NOTE, PricedInventory, strip_confidence_reason
from leafsim.dealer.bids import (
    CONSTRAINT,
    CONSTRAINT_NOTES,
    DAMAGE,
    DAYS_TO_SELL,
    GRADE,
    GUIDE_PRICE,
    HEADROOM,
    IS_EXCLUDED,
    LIKELY_PROFIT,
    LOT,
    PREPARATION_COST,
    REMARKS,
    VAT,
    VAT_STATUS,
    VEHICLE,
    BidList,
    get_lot_numbers,
)
from leafsim.dealer.offer import MARGIN_SCHEME, PLUS_VAT, VAT_QUALIFYING
from leafsim.errors import LeafSimError
from leafsim.ingest import trade_columns
from leafsim.presentation import messages, palette
from leafsim.presentation.table_search import search_lots
from leafsim.pricing.uncertainty.confidence import LOW
from leafsim.services import dealer_service
from leafsim.ui import draft_state, list_upload, session, tables, theme, uploads, widgets
from leafsim.ui.tables import ColumnSpec
from leafsim.vehicles.damage import DamageStatus
from leafsim.vehicles.formatting import format_vehicle_name, pluralize
from leafsim.vehicles.schema import DERIVATIVE, MILEAGE, REGISTRATION
from leafsim.vehicles.vat import VatStatus

_MOT_WARNINGS = "mot_warnings"
_VAT_LABELS = {MARGIN_SCHEME: "Margin", PLUS_VAT: "+ VAT", VAT_QUALIFYING: "Included"}


def configure_bids(inventory: PricedInventory, upload_key: str) -> BidList:
    """Render the lot column and damage controls, and return the bids for `inventory`."""
    workspace, raw_tables = session.get_workspace(), inventory.imported.tables
    inferred_columns = {
        field: header
        for field in trade_columns.LOT_FIELDS
        if (header := trade_columns.find_trade_header(raw_tables[0], field))
    }
    with st.expander("Check the lot, grade and guide price columns"):
        lot_columns = uploads.render_column_mapping(raw_tables, inferred_columns, trade_columns.LOT_FIELDS, upload_key)
    terms, costs = workspace.get_deal_terms(inventory.market), workspace.get_preferences().buying_costs
    sound_rows, excluded_rows = _select_damage_overrides(inventory, lot_columns, upload_key)
    turnover = None
    with suppress(LeafSimError):  # the pages that depend on the database and the sales report these errors
        sales_market = dealer_service.find_dealer_sales_market(workspace, inventory.market)
        turnover = dealer_service.get_turnover(workspace, sales_market) if sales_market else None

    def build_bids() -> BidList:
        """Return the bids with the dealer's overrides applied."""
        return BidList(inventory.mark_sound(sound_rows), terms, costs, lot_columns, excluded_rows, turnover)

    cache_key = (IdentityKey(inventory), IdentityKey(turnover), terms, costs, lot_columns, sound_rows, excluded_rows)
    return uploads.get_or_compute(f"{upload_key}.bids", cache_key, build_bids)


def _select_damage_overrides(
    inventory: PricedInventory, columns: dict[str, str], upload_key: str
) -> tuple[frozenset[int], frozenset[int]]:
    """Return the rows that the dealer marks as sound, and those that the dealer marks as damaged."""
    findings = inventory.imported.damage
    lot_numbers = uploads.get_or_compute(
        f"{upload_key}.lot_numbers", (IdentityKey(inventory), columns), lambda: get_lot_numbers(inventory, columns)
    )
    damaged_rows = [row for row, finding in enumerate(findings) if finding.status is DamageStatus.DAMAGED]
    other_rows = [row for row, finding in enumerate(findings) if finding.status is not DamageStatus.DAMAGED]

    def format_lot(row: int) -> str:
        """Return the option's label: the lot, the car and any words that report damage."""
        trigger = f" “{findings[row].trigger}”" if findings[row].trigger else ""
        return f"{lot_numbers[row]}: {format_vehicle_name(inventory.estimates[row].entered)}{trigger}"

    def select_rows(label: str, rows: list[int]) -> frozenset[int]:
        """Return the rows chosen in a multiselect, which resets when another sheet is read."""
        widget_options = uploads.build_widget_options(
            upload_key, label, [table.name for table in inventory.imported.tables]
        )
        return frozenset(
            st.multiselect(label, rows, format_func=format_lot, placeholder="Choose lots", **widget_options)
        )

    with st.expander(f"Damage: reported on {pluralize(len(damaged_rows), 'lot')}"):
        return select_rows("Not damaged: bid on these", damaged_rows), select_rows("Damaged: no bid", other_rows)


def render_bids(bids: BidList, upload_key: str) -> None:
    """Render the searchable bid table with its exports, and open the valuation of a selected lot."""
    market, lots = bids.inventory.market, bids.ranked_lots
    headline = f"A bid for {lots[MAX_BID].count():,} of {pluralize(len(lots), 'lot')}"
    if lots[HEADROOM].notna().any():
        headline += f", {(lots[HEADROOM] >= 0).sum():,} with headroom at the guide price"
    st.header(widgets.escape_markdown(headline), anchor=False)
    with st.container(horizontal=True, vertical_alignment="center"):
        query = st.text_input(
            "Find a lot",
            placeholder="Lot, plate or model",
            label_visibility="collapsed",
            width=200,
            **uploads.build_widget_options(upload_key, "query"),
        )
        with theme.create_overflow_menu("Print or save"):
            _render_print_buttons(bids)
            list_upload.render_download_buttons(bids.inventory_with_bids, "bids")

    matches = search_lots(lots, query)
    is_vat_stated = matches[VAT_STATUS] != VatStatus.UNSTATED  # otherwise the treatment is only the dealer's default
    vat_labels = matches[VAT].map(_VAT_LABELS).astype(object).where(is_vat_stated)
    matches = matches.assign(**{VAT: vat_labels.mask(matches[VAT_STATUS] == VatStatus.UNKNOWN, "Unknown")})
    matches[CONSTRAINT] = matches[CONSTRAINT].map(messages.OFFER_CONSTRAINT_LABELS)
    matches[NOTE] = [strip_confidence_reason(note, bids.inventory.results[row]) for row, note in matches[NOTE].items()]
    for constraint_note in CONSTRAINT_NOTES.values():  # the CONSTRAINT column already shows it
        matches[NOTE] = [" ".join(note.replace(constraint_note, "").split()) for note in matches[NOTE]]
    matches[_MOT_WARNINGS] = [" ".join(bids.inventory.mot_warnings.get(row, ())) for row in matches.index]
    format_money = market.basis.format_money
    is_phone = theme.is_phone()  # shorter headings keep the bid and the guide price in the viewport
    columns = {
        LOT: ColumnSpec("Lot", identifies_row=True),
        VEHICLE: ColumnSpec("Car", identifies_row=True),
        MAX_BID: ColumnSpec("Max bid" if is_phone else "Maximum bid", format_money),
        VAT: ColumnSpec("VAT", colours={"Unknown": palette.AMBER}),
        DAMAGE: ColumnSpec("Damage", fit_longest_text=True),
        _MOT_WARNINGS: ColumnSpec("MOT check"),
        REMARKS: ColumnSpec("Remarks", fit_longest_text=True),
        GUIDE_PRICE: ColumnSpec("Guide" if is_phone else "Guide price", format_money),
        HEADROOM: ColumnSpec("Headroom", tables.build_signed_money_formatter(market.basis)),
        LIKELY_PROFIT: ColumnSpec("Likely profit", format_money),
        DAYS_TO_SELL: ColumnSpec("Days to sell", tables.COUNT_FORMATTER),
        CONSTRAINT: ColumnSpec("Bid set by"),
        ESTIMATE: ColumnSpec("Retail price", format_money),
        CONFIDENCE: ColumnSpec("Confidence", colours={LOW: palette.RED}),
        GRADE: ColumnSpec("Grade"),
        PREPARATION_COST: ColumnSpec("Preparation", format_money),
        MILEAGE: ColumnSpec(market.basis.unit.capitalize(), tables.COUNT_FORMATTER),
        REGISTRATION: ColumnSpec("Plate"),
        DERIVATIVE: ColumnSpec("Trim"),
        NOTE: ColumnSpec("Note", is_note=True),
    }
    displayed_vehicle_names = tuple(matches[VEHICLE].head(tables.MAX_DISPLAYED_ROWS))
    row = tables.render_selectable_table(
        matches, columns, "lot_rows", displayed_vehicle_names, "The lots, with the highest likely profit first."
    )
    if row is not None and lots[IS_EXCLUDED][row]:
        st.warning(widgets.escape_markdown(f"Lot {lots[LOT][row]} has no valuation. {lots[NOTE][row]}"))
    elif row is not None:
        context_message = f"Lot {lots[LOT][row]}. The bid allows for the fee, and preparation includes transport."
        appraisal = bids.build_appraisal(row)
        import_note = "" if appraisal.is_damaged else bids.inventory.imported.row_notes[row]  # the page quotes damage
        draft_state.open_valuation(market, appraisal, f"{context_message} {import_note}")
    ranking = "likely profit per day in stock" if lots[DAYS_TO_SELL].notna().any() else "likely profit"
    sentences = [
        "Tick a lot to open its valuation. Headroom is your maximum bid less the guide price.",
        f"Lots with headroom come first, sorted by {ranking}.",
        "Likely profit assumes that you pay the guide price, or your bid if there is none, and sell at retail.",
        bids.format_cost_assumptions(market.basis),
        *bids.inventory.imported.notes,
    ]
    widgets.render_caption(" ".join(sentences))


def _render_print_buttons(bids: BidList) -> None:
    for label, in_lot_order in (("Print, best first", False), ("Print in lot order", True)):
        if st.button(label, icon=":material/print:", size="small"):
            from leafsim.presentation.pdf_sheets import build_bid_sheet  # lazy import: keeps startup fast

            widgets.start_download("bids.pdf", build_bid_sheet(bids, in_lot_order), "application/pdf")
