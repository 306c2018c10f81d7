"""Models that predict a vehicle's log price on a given date."""
