"""The prompt that shows the words that reported damage, and lets the dealer overrule them."""

import streamlit as st

from leafsim.dealer.appraisal import Appraisal
from leafsim.ui import draft_state, widgets


def render_damage_prompt(appraisal: Appraisal) -> None:
    """Render the reported damage with a button that overrules it, or that undoes that. Render nothing if none."""
    if not appraisal.reported_damage:
        return
    quote = widgets.escape_markdown(f"Its description says “{appraisal.reported_damage}”.")
    badge, label = (
        (":orange-badge[Marked as sound]", "Undo")
        if appraisal.is_marked_sound
        else (":red-badge[Damaged]", "Price it as sound")
    )
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(f"{badge} {quote}")
        st.button(
            label, on_click=draft_state.update_appraisal, kwargs={"is_marked_sound": not appraisal.is_marked_sound}
        )
