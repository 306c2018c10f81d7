"""Components of the My stock page: stock list upload and inventory review."""
