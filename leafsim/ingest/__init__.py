"""Parse uploaded files into normalized vehicle rows, with a report of rejected rows and excluded columns."""

from leafsim.ingest.loader import UploadedFile, read_tables
from leafsim.ingest.mapping.synonyms import SELECTABLE_FIELDS
from leafsim.ingest.options import ImportOptions
from leafsim.ingest.sales import SalesImport, read_sales
from leafsim.ingest.table import RawTable
from leafsim.ingest.validation import RejectionReason

__all__ = [
    "SELECTABLE_FIELDS",
    "ImportOptions",
    "RawTable",
    "RejectionReason",
    "SalesImport",
    "UploadedFile",
    "read_sales",
    "read_tables",
]
