"""Dealer calculations on top of valuations: appraisals, offers, bids, inventory repricing and backtests."""
