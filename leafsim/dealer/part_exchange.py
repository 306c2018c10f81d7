"""The customer's side of a part-exchange: equity after finance, and the cost to change to a vehicle in stock."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReplacementVehicle:
    """The vehicle in stock that the customer would buy, as it was quoted."""

    description: str
    price: float  # including VAT


@dataclass(frozen=True)
class PartExchange:
    """An offer set against the customer's outstanding finance and replacement vehicle."""

    allowance: int  # the offer, including any VAT
    finance_settlement: int = 0
    replacement: ReplacementVehicle | None = None

    @property
    def equity(self) -> int:
        """Return the allowance less the finance settlement. It is negative if the customer owes more."""
        return self.allowance - self.finance_settlement

    @property
    def cost_to_change(self) -> int | None:
        """Return the replacement's price less the allowance, or None without a replacement."""
        return round(self.replacement.price) - self.allowance if self.replacement else None

    @property
    def balance_due(self) -> int:
        """Return what the customer pays once the finance is settled. It is negative if the dealer pays."""
        return (round(self.replacement.price) if self.replacement else 0) - self.equity

    def build_line_items(self) -> dict[str, int]:
        """Return the amounts by label, ending in the balance, or {} with neither a settlement nor a replacement."""
        line_items = {}
        if self.replacement and self.cost_to_change is not None:
            line_items[f"Price of the {self.replacement.description}"] = round(self.replacement.price)
            line_items["Part-exchange allowance"] = -self.allowance
            line_items["Cost to change"] = self.cost_to_change
            if self.finance_settlement:
                line_items["Finance settlement"] = self.finance_settlement
                line_items["Balance to pay" if self.balance_due >= 0 else "Balance to receive"] = abs(self.balance_due)
        elif self.finance_settlement:
            line_items["Part-exchange allowance"] = self.allowance
            line_items["Finance settlement"] = -self.finance_settlement
            line_items["Equity" if self.equity >= 0 else "Negative equity, to pay"] = abs(self.equity)
        return line_items
