"""Import source files into a market, link their rows into sales, and train the market's model on them."""

from leafsim.markets.built_in import GUIDE_MARKET_NAME
from leafsim.markets.market import Market

__all__ = ["GUIDE_MARKET_NAME", "Market"]
