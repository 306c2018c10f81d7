"""Test any sequence of imports, undos and removals against a reference ledger, without training."""

from dataclasses import dataclass, replace

import pandas as pd
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from leafsim.markets import imports, operations
from tests.factories import import_dataframe
from tests.markets.helpers import INITIAL_SALES

TRACKED_COUNT = 3  # of the vehicles whose deals change
FILLER_COUNT = 12  # of the unchanging sales in every export, which distinguish it from a list of amendments
MONTH_COUNT = 5
SALE_DATE = pd.Timestamp("2026-06-15")
LIST_PRICE, DISCOUNT, GOODWILL, WARRANTY = 10_000, 700, 150, 2_495
EVENTS = ("none", "correct", "goodwill", "warranty", "cancel at 0", "credit in full", "restock")


@dataclass(frozen=True)
class Deal:
    """One deal as the dealer's own system holds it at the end of a month."""

    price: int = LIST_PRICE
    extra_lines: tuple[tuple[int, int], ...] = ()  # (amount, month): credits are negative
    status: str = "Sold"

    def apply_event(self, event, month):
        if self.status != "Sold" or event == "none":
            return self
        if event == "correct":
            return replace(self, price=self.price - DISCOUNT)
        if event in ("goodwill", "warranty"):
            amount = WARRANTY if event == "warranty" else -GOODWILL
            return replace(self, extra_lines=(*self.extra_lines, (amount, month)))
        return replace(self, status=event, extra_lines=(*self.extra_lines, (0, month)))

    @property
    def net_price(self):
        """Return the price after credits, or None if the deal is not a sale."""
        return self.price + sum(min(amount, 0) for amount, _ in self.extra_lines) if self.status == "Sold" else None

    def list_lines(self):
        """Return (price, sale date, status) for each row that an export has for this deal."""
        if self.status == "restock":
            return [(self.price, pd.NaT, "In stock")]
        if self.status == "cancel at 0":
            return [(0, SALE_DATE, "Cancelled")]
        return [(self.price, SALE_DATE, "Sold")] + [
            (amount or -self.price, SALE_DATE + pd.DateOffset(months=month), "Sold")
            for amount, month in self.extra_lines
        ]


def parse_export(month, deals):
    """Return the parsed export that was written in `month`, with `deals` by vehicle index."""
    lines = [(index, *line) for index, deal in deals.items() for line in deal.list_lines()]
    tracked = INITIAL_SALES.iloc[[line[0] for line in lines]].reset_index(drop=True)
    tracked[["price", "sale_date", "status"]] = pd.DataFrame([line[1:] for line in lines])
    filler_dates = SALE_DATE + pd.DateOffset(months=month, days=5)
    start = TRACKED_COUNT + month * FILLER_COUNT
    filler = INITIAL_SALES[start : start + FILLER_COUNT].assign(sale_date=filler_dates)
    return import_dataframe(pd.concat([tracked, filler]).assign(year=2022))


def test_ledger_equals_reference_after_any_operations(target_market, skip_training, monkeypatch):
    """The reference takes each deal from the latest month among the imported exports that contain it."""

    monkeypatch.setattr(imports, "_find_price_outliers", lambda rows, *_: pd.Series(False, rows.index))
    stock_numbers = INITIAL_SALES.stock_no[:TRACKED_COUNT].tolist()
    first_export = dict.fromkeys(range(TRACKED_COUNT), Deal())
    initial = imports.merge_sales(parse_export(0, first_export))

    class LedgerMachine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.market = replace(target_market, sources=initial.sources, provenance=initial.provenance)
            self.deals = first_export
            self.exports = [(first_export, initial.sales)]  # by month
            self.imported_months = [0]
            self.removed_indices = set()

        @precondition(lambda self: len(self.exports) < MONTH_COUNT)
        @rule(
            events=st.lists(st.sampled_from(EVENTS), min_size=TRACKED_COUNT, max_size=TRACKED_COUNT),
            indices=st.sets(st.integers(0, TRACKED_COUNT - 1), min_size=1),
            is_imported=st.sampled_from([True, True, False]),
        )
        def add_new_export(self, events, indices, is_imported):
            month = len(self.exports)
            self.deals = {index: deal.apply_event(events[index], month) for index, deal in self.deals.items()}
            deals = {index: self.deals[index] for index in sorted(indices)}
            self.exports.append((deals, parse_export(month, deals)))
            if is_imported:
                self.import_month(month)

        @rule(data=st.data())
        def add_earlier_export(self, data):
            self.import_month(data.draw(st.integers(0, len(self.exports) - 1)))

        @precondition(lambda self: len(self.imported_months) > 1)
        @rule()
        def undo_last_import(self):
            self.market = operations.undo_last_import(self.market)
            self.imported_months.pop()

        @precondition(lambda self: len(self.imported_months) > 1)
        @rule(data=st.data())
        def remove_file(self, data):
            index = data.draw(st.integers(0, len(self.imported_months) - 1))
            self.market = operations.remove_source_files(self.market, [self.market.sources[index].metadata.number])
            del self.imported_months[index]

        @rule(index=st.integers(0, TRACKED_COUNT - 1))
        def toggle_sale_removal(self, index):
            is_removed = index in self.removed_indices
            sales = self.market.ledger.removed_sales if is_removed else self.market.ledger.sales
            for sale_id in sales.index[sales.stock_number == stock_numbers[index]]:
                self.market = (operations.restore_sale if is_removed else operations.remove_sale)(self.market, sale_id)
                self.removed_indices ^= {index}

        def import_month(self, month):
            pending = imports.merge_sales(self.exports[month][1], target=self.market)
            assert pending.has_changes == (month not in self.imported_months)
            self.market = replace(self.market, sources=pending.sources, provenance=pending.provenance)
            vars(self.market)["ledger"] = pending.ledger  # fills the cached property
            self.imported_months.append(month)

        @invariant()
        def check_sales(self):
            deals = {}
            for month in sorted(self.imported_months):
                deals |= self.exports[month][0]
            expected = [
                (stock_numbers[index], deal.net_price)
                for index, deal in sorted(deals.items())
                if deal.net_price and index not in self.removed_indices
            ]
            sales = self.market.ledger.sales
            tracked = sales[sales.stock_number.isin(stock_numbers)]
            assert sorted(zip(tracked.stock_number, tracked.price, strict=True)) == expected
            assert len(sales) - len(tracked) == FILLER_COUNT * len(set(self.imported_months))

    run_state_machine_as_test(LedgerMachine, settings=settings(max_examples=10, stateful_step_count=12))
