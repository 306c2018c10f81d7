"""Single adverts as evidence on top of a trained market: other sellers' adverts, and the dealer's stock."""
