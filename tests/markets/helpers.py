"""Define the sales and accessors that the import tests share."""

from leafsim.markets import operations
from leafsim.markets.import_report import OUTCOME_COLUMN
from tests.factories import add_vehicle_ids, make_dealer_sales

SALES = add_vehicle_ids(make_dealer_sales(130, days=150))


INITIAL_SALES, NEW_SALES = SALES[:100], SALES[100:]


def count_outcomes(pending):
    """Return the number of rows of `pending` per outcome."""
    return pending.report.all_rows[OUTCOME_COLUMN].value_counts().to_dict()


def get_sale_prices(pending, stock_number):
    """Return the prices of the active sales with `stock_number`."""
    return pending.ledger.sales.query("stock_number == @stock_number").price.tolist()


def commit_import(pending):
    """Return the target of `pending` with its new sources. The `skip_training` fixture makes this quick."""
    return operations.apply_import(pending.target.name, pending)
