"""The inventory review: totals, the stock table, the day's actions and the ageing rule."""

import pandas as pd
import streamlit as st

from leafsim.dealer import repricing
from leafsim.dealer.batch_pricing import CONFIDENCE, DAYS_IN_STOCK, ESTIMATE, NOTE, strip_confidence_reason
from leafsim.dealer.repricing import InventoryReview
from leafsim.dealer.stock_status import AgeingRule, AgeingStep, StockStatus
from leafsim.presentation import palette
from leafsim.presentation.advert_messages import format_dealer_level
from leafsim.presentation.dealer_charts import STATUS_STYLES
from leafsim.presentation.table_search import search_rows
from leafsim.storage import inventory
from leafsim.ui import customer_sheet, draft_state, session, tables, widgets
from leafsim.ui.inventory import item_dialogs
from leafsim.ui.session_state import get_widget_value
from leafsim.ui.tables import ColumnSpec
from leafsim.vehicles.basis import PriceBasis
from leafsim.vehicles.formatting import pluralize
from leafsim.vehicles.schema import DERIVATIVE, MILEAGE, PURCHASE_PRICE, REGISTRATION, STOCK_NUMBER

_MAX_RULE_DAYS = 3_650
_MIN_RULE_PERCENT, _MAX_RULE_PERCENT = 50.0, 150.0
_MAX_RECOMMENDATIONS = 5
_VAT_COLUMN = "vat"
_STATUS_COLOURS = {status.value: colour for status, (colour, _) in STATUS_STYLES.items()}
_BADGE_COLOURS = {palette.RED: "red", palette.BLUE: "blue", palette.AMBER: "orange", palette.GREEN: "green"}


def render_ageing_rule_form(rule: AgeingRule) -> None:
    """Render the form that edits `rule`, which a team shares. Saving fails if another user has changed it."""
    st.write(
        f"{'This is the default rule.' if rule.is_default else 'This is your rule.'} The target price falls with days "
        "in stock. A cut is suggested only if the price would be too high even at the top of the likely range."
    )
    widget_keys = [(f"rule_days_{index}_{rule}", f"rule_percent_{index}_{rule}") for index in range(len(rule.steps))]

    def save_rule() -> None:
        with session.display_errors():
            new_rule = AgeingRule(
                tuple(
                    AgeingStep(get_widget_value(days_key), get_widget_value(percent_key))
                    for days_key, percent_key in widget_keys
                )
            )
            inventory.save_ageing_rule(session.get_workspace().database, new_rule, expected_rule=rule)
            st.toast("The rule is saved.", icon=":material/check:")

    with st.form("ageing_rule", border=False):
        for step, (days_key, percent_key) in zip(rule.steps, widget_keys, strict=True):
            with st.container(horizontal=True):
                st.number_input("From day", 0, _MAX_RULE_DAYS, step.days, key=days_key, width=130)
                limits = _MIN_RULE_PERCENT, _MAX_RULE_PERCENT
                st.number_input(
                    "Aim for (% of retail)", *limits, float(step.percent), 1.0, "%g", percent_key, width=170
                )
        st.form_submit_button("Save this rule", on_click=save_rule, type="primary")


def render_inventory_totals(review: InventoryReview) -> None:
    """Render the total retail price and the over- and under-priced amounts."""
    table, basis = review.table, review.market.basis
    priced_count = table[ESTIMATE].count()
    if not priced_count:
        most_frequent_reason = table[NOTE].mode()[0]
        st.warning(
            widgets.escape_markdown(f"No car in this list could be priced from this market. {most_frequent_reason}")
        )
        return
    is_outdated = review.market.resolve_valuation_date().is_outdated
    value_label = f"Total retail price in {basis.month_label}" if is_outdated else "Total retail price"
    totals = [(value_label, ESTIMATE, f"{priced_count:,} of {pluralize(len(table), 'car')} priced")]
    if is_outdated:
        st.warning(f"This market's prices are from {basis.month_label}: too old to judge today's asking prices by.")
    elif table[repricing.PRICE_GAP].isna().all():
        st.caption(f"No asking prices in {basis.currency} are known, so none has been judged.")
    else:
        for label, column_name, verb in (
            ("Over-priced by", repricing.OVERPRICED_AMOUNT, "reduce"),
            ("Under-priced by", repricing.UNDERPRICED_AMOUNT, "raise"),
        ):
            totals.append((label, column_name, f"{pluralize((table[column_name] > 0).sum(), 'car')} to {verb}"))
    if level_text := format_dealer_level(review.market):
        widgets.render_caption(level_text)
    for column, (label, column_name, description) in zip(
        st.columns(len(totals), border=True, gap="small"), totals, strict=True
    ):
        column.metric(
            label,
            widgets.escape_markdown(basis.format_money(table[column_name].sum())),
            description,
            "off",
            delta_arrow="off",
        )


def render_recommendations(review: InventoryReview, is_saved: bool) -> None:
    """Render the top repricing actions. Prices are editable only if `is_saved`: the items are in the database."""
    action_rows = review.action_rows
    st.header("Do today", anchor=False)
    if action_rows.empty:
        st.write("No car needs a new price today.")
        return
    with st.container(gap="xsmall"):
        for row_index, row in action_rows.head(_MAX_RECOMMENDATIONS).iterrows():
            _render_recommendation(review, row_index, row, is_saved)
    if len(action_rows) > _MAX_RECOMMENDATIONS:
        widgets.render_caption(f"{len(action_rows) - _MAX_RECOMMENDATIONS:,} more are in the table, in the same order.")


def render_inventory_table(review: InventoryReview, is_saved: bool) -> None:
    """Render the searchable stock table and the details of the selected item, editable if `is_saved`."""
    basis = review.market.basis
    with st.container(horizontal=True, vertical_alignment="center"):
        label = "Find by plate or model"
        query = st.text_input(label, key="stock_search", placeholder=label, label_visibility="collapsed", width=280)
        deductions = "costs and VAT" if review.terms.margin_scheme else "costs"
        widgets.render_caption(f"Tick a row to open or edit that car. The margin is after {deductions}.")
    matches = search_rows(review.table, [REGISTRATION, STOCK_NUMBER, repricing.VEHICLE, DERIVATIVE], query)
    if matches.empty:
        st.info("No car in stock matches. Try part of the plate, or the model alone.")
        return
    vat_labels = [_format_vat_suffix(review, row_index).strip() for row_index in matches.index]
    matches = matches.assign(**{_VAT_COLUMN: vat_labels})
    matches[NOTE] = [
        strip_confidence_reason(note, review.results[row_index]) for row_index, note in matches[NOTE].items()
    ]
    item_ids = tuple(review.items[row_index].id for row_index in matches.index[: tables.MAX_DISPLAYED_ROWS])
    row_index = tables.render_selectable_table(
        matches, _build_column_specs(basis), "stock_rows", item_ids, "Your cars, priced."
    )
    if row_index is not None:
        _render_item_details(review, row_index, is_saved)


def render_download_button(review: InventoryReview) -> None:
    """Render the button that downloads the stock table."""
    if st.button("Download my stock", icon=":material/download:"):
        from leafsim.presentation.exports import build_inventory_review_workbook

        widgets.start_download("forecourt.xlsx", build_inventory_review_workbook(review), widgets.XLSX_MIME_TYPE)


def _format_vat_suffix(review: InventoryReview, row_index: int) -> str:
    return " + VAT" if review.items[row_index].get_vat_factor(review.terms) != 1 else ""


def _format_status_badge(review: InventoryReview, row_index: int) -> str:
    """Return the Markdown badge of the status, with any suggested price and its confidence."""
    row = review.table.loc[row_index]
    status, price = row[repricing.STATUS], row[repricing.SUGGESTED_PRICE]
    label, confidence_badge = status, ""
    if pd.notna(price):
        # Without "to", the new price would read as the size of the change.
        separator = {StockStatus.SET_PRICE: ":", StockStatus.OVERAGE: ": reduce to"}.get(status, " to")
        label = f"{status}{separator} {review.market.basis.format_money(price)}{_format_vat_suffix(review, row_index)}"
        confidence_badge = f" :gray-badge[{row[CONFIDENCE]} confidence]"
    colour = _BADGE_COLOURS.get(_STATUS_COLOURS[status], "gray")
    return f":{colour}-badge[{widgets.escape_markdown(label)}]{confidence_badge}"


def _render_recommendation(review: InventoryReview, row_index: int, row: pd.Series, is_saved: bool) -> None:
    format_money, item = review.market.basis.format_money, review.items[row_index]
    identifier = next((row[name] for name in (REGISTRATION, STOCK_NUMBER) if pd.notna(row[name])), "")
    heading = f"{identifier} {row[repricing.VEHICLE]}"
    if item.asking_price:
        heading += f", asking {format_money(item.asking_price)}{_format_vat_suffix(review, row_index)}"
    has_price = pd.notna(row[repricing.SUGGESTED_PRICE])
    text = f"{_format_status_badge(review, row_index)} **{widgets.escape_markdown(heading)}**"
    text += f"  \n{widgets.escape_markdown(row[repricing.REASON])}"
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(text, width="stretch")
        if is_saved and st.button("Change price", key=f"reprice_{item.id}", size="small"):
            item_dialogs.open_reprice_dialog(
                item, heading, row[repricing.SUGGESTED_PRICE] if has_price else item.asking_price
            )
        if st.button("Why", key=f"why_{item.id or -row_index}", size="small", help="Open its full valuation."):
            draft_state.open_valuation(
                review.market, review.build_appraisal(row_index), review.describe_status(row_index)
            )


def _build_column_specs(basis: PriceBasis) -> dict[str, ColumnSpec]:
    return {
        REGISTRATION: ColumnSpec("Plate", identifies_row=True),
        repricing.VEHICLE: ColumnSpec("Car", identifies_row=True),
        repricing.STATUS: ColumnSpec("Status", colours=_STATUS_COLOURS, fit_longest_text=True),
        DAYS_IN_STOCK: ColumnSpec("Days", tables.COUNT_FORMATTER),
        PURCHASE_PRICE: ColumnSpec("Purchase price", basis.format_money),
        repricing.ASKING_PRICE: ColumnSpec("Asking", basis.format_money),
        _VAT_COLUMN: ColumnSpec("VAT"),
        ESTIMATE: ColumnSpec("Retail price", basis.format_money),
        repricing.PRICE_TO_MARKET: ColumnSpec("% of retail", tables.PERCENT_FORMATTER),
        repricing.PRICE_POSITION: ColumnSpec("Price position", fit_longest_text=True),
        repricing.MARGIN: ColumnSpec("Margin", basis.format_money),
        repricing.SUGGESTED_PRICE: ColumnSpec("Suggested", basis.format_money),
        CONFIDENCE: ColumnSpec("Confidence"),
        DERIVATIVE: ColumnSpec("Trim"),
        STOCK_NUMBER: ColumnSpec("Stock number", identifies_row=True),
        MILEAGE: ColumnSpec(basis.unit.capitalize(), tables.COUNT_FORMATTER),
        NOTE: ColumnSpec("Note", is_note=True),
    }


def _render_item_details(review: InventoryReview, row_index: int, is_saved: bool) -> None:
    item, row = review.items[row_index], review.table.loc[row_index]
    with st.container(border=True):
        st.subheader(widgets.escape_markdown(f"{item.display_identifier} {row[repricing.VEHICLE]}"), anchor=False)
        st.markdown(f"{_format_status_badge(review, row_index)} {widgets.escape_markdown(row[repricing.REASON])}")
        widgets.render_caption(row[NOTE])
        with st.container(horizontal=True):
            if st.button("Open its valuation", type="primary"):
                draft_state.open_valuation(
                    review.market, review.build_appraisal(row_index), review.describe_status(row_index)
                )
            customer_sheet.render_asking_price_sheet_button(review.market, review.build_appraisal(row_index))
            if is_saved:
                item_dialogs.render_item_buttons(item, review.market.basis, review.terms)
