"""The button that downloads later months of the official price index."""

import streamlit as st

from leafsim.presentation.evidence_age import describe_index_age, describe_index_update
from leafsim.ui import session


def render_index_section() -> None:
    """Render the index's latest month and the update button. The public demo has neither."""
    if session.get_workspace().is_demo:
        return
    st.header("Price index", anchor=False)
    description = st.empty()
    if st.button("Update the index", icon=":material/refresh:"):
        with session.display_errors():
            with st.spinner("Downloading from the ONS"):
                update = session.get_workspace().update_price_index()
            st.success(describe_index_update(update))
    description.write(
        f"{describe_index_age()} It brings UK prices forward to today. "
        "Updating downloads later months from the Office for National Statistics, and sends none of your data."
    )
