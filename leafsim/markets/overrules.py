"""Define the user's decisions that override the ledger's default treatment of a row."""

from collections.abc import Mapping
from enum import StrEnum


class OverruleAction(StrEnum):
    """The treatment of a row in place of the default. The values are stored."""

    IGNORE = "ignore"  # the row, and each repeat of it, has no effect on its sale
    APPLY = "apply"  # the row supplies its sale's values, although it is outdated or looks like an add-on
    SEPARATE = "separate"  # the row is a sale of its own, and not a likely duplicate of another


type Overrules = Mapping[int, OverruleAction]  # by row id


def select_row_ids(overrules: Overrules, action: OverruleAction) -> set[int]:
    """Return the ids of the rows that `overrules` maps to `action`."""
    return {row_id for row_id, row_action in overrules.items() if row_action == action}
