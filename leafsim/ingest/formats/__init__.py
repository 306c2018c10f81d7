"""File format readers. Each converts the content of a file to a list of `CellGrid`."""
