"""Map the columns of a `RawTable` to fields by scoring their headers and a sample of their values."""
