"""Components of the price page: vehicle form, price card, comparables, offer and analysis tabs."""
