"""Other sellers' adverts in a market. They are stored apart from the sales ledger, so none can count as a sale."""
