"""Inputs that the parser tests share."""

import pandas as pd
from hypothesis import strategies as st

ARBITRARY_TEXT = st.text(max_size=30) | st.text("0123456789.,-/: ekKL£", max_size=16)


def make_column(*texts):
    return pd.Series(texts, dtype="str", name="Sold")
