"""Errors that the user can correct. Each message names the cause and the next step."""

from enum import Enum, auto


class ErrorCode(Enum):
    """The kind of a `LeafSimError`. Code and tests branch on this, never on the message."""

    UNSPECIFIED = auto()

    # Loading a file
    FILE_UNREADABLE = auto()
    FILE_CORRUPT = auto()
    UNSUPPORTED_FORMAT = auto()
    UNCLOSED_QUOTE = auto()
    SHEET_TOO_SPARSE = auto()
    LIMIT_EXCEEDED = auto()
    OUT_OF_MEMORY = auto()
    WORKSHEET_NOT_FOUND = auto()
    NO_ROWS = auto()

    # Import options and column mapping
    UNKNOWN_FIELD = auto()
    COLUMN_NOT_FOUND = auto()
    COLUMN_REQUIRED = auto()
    COLUMN_UNREADABLE = auto()
    INVALID_PRICE_SCALE = auto()
    INVALID_CURRENCY = auto()
    AMBIGUOUS_PRICE_SCALE = auto()
    AMBIGUOUS_CURRENCY = auto()
    AMBIGUOUS_DATE_ORDER = auto()
    TOO_MANY_REJECTED_ROWS = auto()

    # Importing sales into a market
    FUTURE_DATE = auto()
    DATE_REQUIRED = auto()
    NO_USABLE_ROWS = auto()
    NO_NEW_ROWS = auto()
    TOO_FEW_ROWS = auto()
    TOO_FEW_HOLDOUT_ROWS = auto()
    INSUFFICIENT_VARIANCE = auto()
    PUBLIC_DATA_MISMATCH = auto()
    CURRENCY_MISMATCH = auto()
    PRICE_KIND_MISMATCH = auto()
    COLUMN_MISMATCH = auto()
    INCOMPATIBLE_BASE = auto()

    # Changing and storing a market
    MARKET_READ_ONLY = auto()
    MARKET_WOULD_BE_EMPTY = auto()
    SALE_NOT_FOUND = auto()
    INVALID_MARKET_NAME = auto()
    MARKET_EXISTS = auto()
    MARKET_NOT_FOUND = auto()
    STORED_DATA_UNREADABLE = auto()
    WRITE_CONFLICT = auto()
    WRITE_FAILED = auto()

    # Server capacity
    JOB_IN_PROGRESS = auto()
    SERVER_BUSY = auto()

    # Public datasets
    DOWNLOAD_FAILED = auto()
    DOWNLOAD_REFUSED = auto()
    DOWNLOAD_NEEDS_SIGN_IN = auto()
    DOWNLOAD_NOT_A_ZIP = auto()
    DATASET_IMPLAUSIBLE = auto()

    # Updating the price index
    INDEX_MALFORMED = auto()
    INDEX_MISMATCH = auto()
    INDEX_IMPLAUSIBLE = auto()
    UNAVAILABLE_IN_DEMO = auto()

    # Appraisals and inventory
    INVALID_ADJUSTMENT = auto()
    TOO_MANY_ADJUSTMENTS = auto()
    DEDUCTION_EXCEEDS_VALUE = auto()
    NOTHING_TO_SAVE = auto()
    INVALID_AGEING_RULE = auto()
    INVALID_MERGE = auto()

    # Backups
    INVALID_BACKUP = auto()
    NOT_PERMITTED = auto()

    # The command line
    INVALID_ARGUMENT = auto()
    INVALID_DATE = auto()
    UNSUPPORTED_OUTPUT_FORMAT = auto()
    OUTPUT_PATH_CONFLICT = auto()
    OUTPUT_DIRECTORY_NOT_FOUND = auto()


class LeafSimError(Exception):
    """An error whose message is shown to the user unchanged.

    `code` identifies the kind of error. `option` is the command-line option that resolves it, if one does.
    """

    def __init__(self, message: str, option: str = "", *, code: ErrorCode = ErrorCode.UNSPECIFIED) -> None:
        super().__init__(message)
        self.option = option
        self.code = code


class AmbiguousInputError(LeafSimError):
    """A file can be read in more than one way. The page offers `answers`; the command names `option`.

    `option_field` is the field of `ImportOptions` that resolves it, and `answers` maps each label to a value for it.
    """

    def __init__(
        self,
        message: str,
        option: str,
        option_field: str,
        answers: dict[str, object],
        *,
        code: ErrorCode = ErrorCode.UNSPECIFIED,
    ) -> None:
        super().__init__(message, option, code=code)
        self.option_field = option_field
        self.answers = answers
