"""Net the invoices, credits and cancellations of one deal, over all the files that contain it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

# Of the deal's largest invoice. A smaller invoice is an add-on, such as a warranty, and a smaller credit is partial.
MIN_VEHICLE_PRICE_FRACTION = 0.5
MAX_DATE_SHIFT_DAYS = 14  # between two exports of one sale, such as its order date and its invoice date

type _LineKey = tuple[bool, float | None, float | None, int]


class DealLine(NamedTuple):
    """Hold one source row of a deal. Days are counted from the epoch, and a missing value is None."""

    row_id: int
    file_rank: int  # ascending precedence; equal for the lines of one file
    file_end_day: float  # the latest date that the file is known to cover
    is_reversal: bool  # a credit or a cancellation
    is_cancellation: bool  # a reversal that is never partial: a small amount is a returned deposit
    is_unsold: bool  # the vehicle is listed as in stock; also a reversal
    is_forced: bool  # the user chose this invoice
    amount: float | None
    day: float | None
    occurrence: int  # the number of earlier lines of the file with the same type, amount and day

    @property
    def key(self) -> _LineKey:
        """Return a value that is equal for the copies of this line in overlapping files."""
        return self.is_reversal, self.amount, self.day, self.occurrence

    @property
    def effective_day(self) -> float:
        """Return `day`, or the latest possible day of an undated reversal, or the earliest of an undated invoice."""
        if self.day is not None:
            return self.day
        return self.file_end_day + 1 if self.is_reversal else float("-inf")


class DealBalance(NamedTuple):
    """Hold the result of `net_deal`."""

    invoice_row_id: int | None  # None if the deal is not a sale
    credit_total: float
    add_on_row_ids: list[int]


def net_deal(lines: Sequence[DealLine]) -> DealBalance:
    """Return the invoice that stands and the partial credits against it. `lines` must be in ascending precedence."""
    invoices = [line for line in lines if not line.is_reversal]
    forced_amounts = [line.amount or 0 for line in invoices if line.is_forced]
    largest_amount = max(forced_amounts[-1:] or [line.amount or 0 for line in invoices], default=0)
    min_amount = MIN_VEHICLE_PRICE_FRACTION * largest_amount
    add_ons = [line for line in invoices if (line.amount or 0) < min_amount]
    add_on_row_ids = [line.row_id for line in add_ons]

    account = _DealAccount(min_amount, Counter(amount for _, amount, _, _ in {line.key for line in add_ons}))
    for _, file_lines in groupby(lines, lambda line: line.file_rank):
        account.post_file([line for line in file_lines if line.is_reversal or (line.amount or 0) >= min_amount])
    credit_total = sum(account.credit_amounts)
    if not account.open_invoices or credit_total >= MIN_VEHICLE_PRICE_FRACTION * (
        account.open_invoices[-1].amount or 0
    ):
        return DealBalance(None, 0, add_on_row_ids)
    return DealBalance(account.open_invoices[-1].row_id, credit_total, add_on_row_ids)


@dataclass
class _DealAccount:
    """Accumulate the state of a deal as its files are posted in ascending precedence."""

    min_amount: float  # of an invoice or a credit for the vehicle itself
    add_on_counts: Counter[float | None]  # of the uncredited add-on invoices, by amount
    open_invoices: list[DealLine] = field(default_factory=list)  # the last one supplies the sale's values
    credit_amounts: list[float] = field(default_factory=list)
    invoice_keys: set[_LineKey] = field(default_factory=set)  # of every invoice posted
    closed_keys: set[_LineKey] = field(default_factory=set)  # of posted reversals and reversed invoices
    unmatched_reversals: list[DealLine] = field(default_factory=list)  # whose invoice may be in a later file

    def post_file(self, lines: list[DealLine]) -> None:
        """Apply one file's lines. Its invoices replace those of earlier files, and a closed line has no effect."""
        if lines and lines[0].is_forced:
            self._force_invoice(lines[0])
            return
        new_lines = [line for line in lines if line.key not in self.closed_keys and not line.is_unsold]
        invoices = [line for line in new_lines if not line.is_reversal]
        if invoices and not any(line.is_reversal for line in lines):
            self._drop_restated_credits(invoices[-1])
        self.invoice_keys.update(line.key for line in invoices)

        # Each line is closed once posted, so that its copy in an overlapping file is not counted again.
        reversals = [line for line in new_lines if line.is_reversal]
        self.closed_keys.update(line.key for line in reversals)
        self.unmatched_reversals = [
            reversal for reversal in self.unmatched_reversals if not self._close_late_invoice(reversal, invoices)
        ]
        for reversal in reversals:
            self._post_reversal(reversal, invoices)
        self.open_invoices = self._select_open(invoices or self.open_invoices)

        if not invoices:
            # An unsold line describes the vehicle on the file's date. It closes nothing: a newer file may sell it.
            for line in (line for line in lines if line.is_unsold):
                self.open_invoices = [
                    invoice for invoice in self.open_invoices if invoice.effective_day > line.file_end_day
                ]

    def _force_invoice(self, invoice: DealLine) -> None:
        self.closed_keys = (self.closed_keys | self.invoice_keys) - {invoice.key}
        self.invoice_keys.add(invoice.key)
        self.open_invoices, self.unmatched_reversals = [invoice], []
        if sum(self.credit_amounts) >= self.min_amount:
            self.credit_amounts.clear()

    def _drop_restated_credits(self, invoice: DealLine) -> None:
        """Clear the credits if the amount of `invoice` is already net of them."""
        if self.open_invoices and self.credit_amounts:
            net_amount = (self.open_invoices[-1].amount or 0) - sum(self.credit_amounts)
            if round(net_amount, 2) == round(invoice.amount or 0, 2):
                self.credit_amounts.clear()

    def _close_late_invoice(self, reversal: DealLine, invoices: list[DealLine]) -> bool:
        """Close the first of `invoices` that `reversal`, from an earlier file, refers to. Return whether one does."""
        for invoice in self._select_open(invoices):
            if reversal.amount in (None, invoice.amount) and invoice.effective_day <= reversal.effective_day:
                self.closed_keys.add(invoice.key)
                return True
        return False

    def _post_reversal(self, reversal: DealLine, file_invoices: list[DealLine]) -> None:
        if reversal.amount is not None and reversal.amount < self.min_amount:
            if self.add_on_counts[reversal.amount]:
                self.add_on_counts[reversal.amount] -= 1
                return
            if not reversal.is_cancellation:
                self.credit_amounts.append(reversal.amount)
                return

        day = reversal.effective_day
        open_file_invoices = self._select_open(file_invoices)
        earlier = [invoice for invoice in open_file_invoices if invoice.effective_day < day]
        earlier += [
            invoice
            for invoice in self._select_open(self.open_invoices)
            if reversal.day is None or invoice.effective_day <= day + MAX_DATE_SHIFT_DAYS
        ]
        # An invoice of the same day is a reissue if the reversal can refer to another.
        same_day = [invoice for invoice in open_file_invoices if invoice.effective_day == day]
        targets = [invoice for invoice in [*earlier, *same_day] if invoice.amount == reversal.amount][:1]
        if not targets:
            superseded_keys = [key for key in self.invoice_keys - self.closed_keys if key[1] == reversal.amount]
            if superseded_keys:  # the credit for an invoice that has been reissued
                self.closed_keys.update(superseded_keys)
                return
            targets = earlier or [
                invoice for invoice in same_day if reversal.amount is None or invoice.row_id < reversal.row_id
            ]
        if not targets:
            self.unmatched_reversals.append(reversal)
            return
        self.closed_keys.update(invoice.key for invoice in targets)
        self.credit_amounts.clear()
        if not self._select_open(file_invoices or self.open_invoices):
            self.closed_keys |= self.invoice_keys  # so that no earlier version of the invoice revives the sale

    def _select_open(self, invoices: Iterable[DealLine]) -> list[DealLine]:
        return [invoice for invoice in invoices if invoice.key not in self.closed_keys]
