"""The vehicle schema, and the value parsers that file imports, the form, URLs and the Python API share."""
