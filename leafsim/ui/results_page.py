"""Components of the Results page: turnover, backtest and sold-appraisal tabs, and the workbook export."""

from datetime import date

import streamlit as st

from leafsim.dealer import backtest, turnover
from leafsim.dealer.batch_pricing import ESTIMATE
from leafsim.markets import Market
from leafsim.markets.source_file import PRICE_DATE
from leafsim.presentation.advert_messages import format_relative_level
from leafsim.services import dealer_service
from leafsim.ui import session, tables, widgets
from leafsim.ui.tables import ColumnSpec
from leafsim.vehicles.formatting import pluralize
from leafsim.vehicles.schema import PRICE, REGISTRATION

_GROUP_COLUMN = "group"


def render_turnover_tab(market: Market) -> None:
    """Render the median days to sell and margin for the selected grouping."""
    turnover_report, format_money = (
        dealer_service.get_turnover(session.get_workspace(), market),
        market.basis.format_money,
    )
    grouping = st.segmented_control("By", turnover.GROUPINGS, default=turnover.BY_MODEL, required=True, key="sells_by")
    groups = turnover_report.summarize_by(grouping).reset_index(names=_GROUP_COLUMN)
    if groups.empty:
        hint = " It is read from a column called “Source”." if grouping == turnover.BY_SOURCE else ""
        st.info(f"No {grouping.lower()} has the {turnover.MIN_GROUP_SALES} sales that a reliable figure needs.{hint}")
        return
    findings = []
    days, margins = groups[turnover.DAYS], groups[turnover.MARGIN].round()
    if days.count() > 1 and (days == days.min()).sum() == 1:
        findings.append(f"Quickest to sell: {groups[_GROUP_COLUMN][days.idxmin()]}, in {pluralize(days.min(), 'day')}.")
    if margins.count() > 1 and (margins == margins.max()).sum() == 1:
        findings.append(f"Best margin: {groups[_GROUP_COLUMN][margins.idxmax()]}, at {format_money(margins.max())}.")
    if findings:
        widgets.render_headline(" ".join(findings))
    columns = {
        _GROUP_COLUMN: ColumnSpec(grouping),
        turnover.DAYS: ColumnSpec("Days to sell", tables.COUNT_FORMATTER),
        turnover.MARGIN: ColumnSpec("Margin per car", format_money),
        turnover.SOLD: ColumnSpec("Sold", tables.COUNT_FORMATTER),
        turnover.UNSOLD: ColumnSpec("Still in stock", tables.COUNT_FORMATTER),
        turnover.MARGIN_COUNT: ColumnSpec("Sold with a known cost", tables.COUNT_FORMATTER),
    }
    tables.render_table(groups, columns, f"Days to sell and margin, by {grouping.lower()}.")
    notes = [
        "Days to sell and margin are medians. The margin is after purchase price, VAT and any recorded preparation. "
        f"Cars still in stock count toward days to sell. A figure is blank until there are {turnover.MIN_GROUP_SALES} "
        "sales, and days to sell is blank until half of the cars have sold."
    ]
    if turnover_report.vehicles[turnover.MARGIN].isna().all():
        notes.append("To see margins, include each car's purchase price in your sales file.")
    if groups[turnover.DAYS].isna().all():
        notes.append("To see days to sell, include each car's date in and date sold.")
    widgets.render_caption(" ".join(notes))


def render_backtest_tab(market: Market) -> None:
    """Render the monthly error, bias and coverage of predictions made before each import."""
    monthly_metrics = backtest.compute_monthly_metrics(dealer_service.load_backtest(session.get_workspace(), market))
    if monthly_metrics.empty:
        st.info("Add next month's sales on **Data**. LeafSim prices them first, and shows its error here.")
        return
    widgets.render_headline(
        backtest.describe_market_drift(monthly_metrics)
        or f"No month has the {backtest.MIN_MONTHLY_SALES} sales that a reliable figure needs."
    )
    table = monthly_metrics.iloc[::-1].reset_index(names=_GROUP_COLUMN)
    table[backtest.HAS_DRIFT] = table[backtest.HAS_DRIFT].map({True: "Moved", False: ""})
    columns = {
        _GROUP_COLUMN: ColumnSpec("Month", "{:%B %Y}".format),
        backtest.VEHICLE_COUNT: ColumnSpec("Sales", tables.COUNT_FORMATTER),
        backtest.VALUED_COUNT: ColumnSpec("Priced", tables.COUNT_FORMATTER),
        backtest.MEDIAN_ERROR: ColumnSpec("Median error", tables.DECIMAL_PERCENT_FORMATTER),
        backtest.BIAS: ColumnSpec("Sold against prediction", tables.SIGNED_PERCENT_FORMATTER),
        backtest.COVERAGE: ColumnSpec("In the likely range", tables.PERCENT_FORMATTER),
        backtest.HAS_DRIFT: ColumnSpec("The market"),
    }
    tables.render_table(table, columns, "The accuracy of each month's predicted prices.")
    widgets.render_caption(
        "Each sale was priced on its own date, before LeafSim had seen it. Export your book to see every sale."
    )


def render_sold_appraisals_tab(market: Market) -> None:
    """Render the saved appraisals that match a later sale, with the difference in price."""
    sold_appraisals, format_money = (
        dealer_service.match_sold_appraisals(session.get_workspace(), market),
        market.basis.format_money,
    )
    if sold_appraisals.empty:
        st.info("When a plate that you appraised turns up in your sales, you will see here how the price compared.")
        return
    headline = f"{pluralize(len(sold_appraisals), 'appraisal')} led to a sale"
    if sold_appraisals[backtest.BIAS].count() >= turnover.MIN_GROUP_SALES:
        median_bias = sold_appraisals[backtest.BIAS].median()
        headline += f", typically {format_relative_level(median_bias)} the retail price at the time"
    widgets.render_headline(headline)
    columns = {
        REGISTRATION: ColumnSpec("Plate"),
        "title": ColumnSpec("Car"),
        ESTIMATE: ColumnSpec("Retail price then", format_money),
        PRICE: ColumnSpec("Sold for", format_money),
        backtest.BIAS: ColumnSpec("Difference", tables.SIGNED_PERCENT_FORMATTER),
        "paid": ColumnSpec("Paid", format_money),
        "saved_on": ColumnSpec("Appraised", tables.DATE_FORMATTER),
        PRICE_DATE: ColumnSpec("Sold", tables.DATE_FORMATTER),
    }
    tables.render_table(sold_appraisals, columns, "Each saved appraisal against what the car then sold for.")
    widgets.render_caption("The retail price includes your adjustments.")


def render_export_button() -> None:
    """Render the button that downloads all appraisals, stock and sales as a workbook."""
    help_text = "Every appraisal, stock car and sale, with your costs, as a workbook."
    if st.button("Export my book", help=help_text, icon=":material/download:"):
        with session.display_errors():
            with st.spinner("Writing the workbook…"):
                workbook = dealer_service.export_workspace_workbook(
                    session.get_workspace(), session.get_selected_market_name()
                )
            widgets.start_download(f"book-{date.today()}.xlsx", workbook, widgets.XLSX_MIME_TYPE)
