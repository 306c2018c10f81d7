"""The Settings page's components: DVSA credentials and the deduction for each kind of advisory."""

from functools import partial

import streamlit as st

from leafsim.mot.analysis import DefectCategory
from leafsim.presentation.mot_history import SCOPE_NOTE
from leafsim.services import mot_service
from leafsim.ui import form_fields, session
from leafsim.ui.session_state import clear_widget_values

_REGISTRATION_URL = "https://documentation.history.mot.api.gov.uk/mot-history-api/register"
_CREDENTIAL_LABELS = {
    "client_id": "Client ID",
    "client_secret": "Client secret",
    "api_key": "API key",
    "token_url": "Token URL",
}
_KEY_PREFIX = "dvsa_"


def render_credentials() -> None:
    """Render the status of the DVSA credentials and the form that replaces them. Saved values are never displayed."""
    workspace = session.get_workspace()
    st.header("Plate look-up", anchor=False)
    st.write(f"A plate or VIN fills in the car and shows its mileages, advisories and recalls. {SCOPE_NOTE}")
    if workspace.is_demo:
        st.info("The demo has no look-up. The made-up dealership's cars have made-up MOT histories.")
        return
    if not mot_service.is_lookup_configured(workspace):
        st.markdown(
            f"1. [Register for the DVSA's MOT History API]({_REGISTRATION_URL}). "
            "It is reported to be free, and to take up to five working days.\n"
            "2. Copy the values from the DVSA's email into this form. Until then, no plate is sent anywhere."
        )
        _render_credentials_form()
        return
    st.success("Look-up is set up. Type a plate on Price a car.")
    with st.container(horizontal=True):
        is_test_requested = st.button("Test the connection")
        is_removal_requested = mot_service.has_saved_credentials() and st.button("Remove the credentials")
    with session.display_errors():
        if is_test_requested:
            with st.spinner("Contacting the DVSA…"):
                mot_service.verify_credentials(workspace)
            st.success("The DVSA accepted the credentials.")
        if is_removal_requested:
            mot_service.delete_credentials(workspace)
            st.rerun()
    if mot_service.list_editable_credentials():
        with st.expander("Replace the credentials"):
            _render_credentials_form()
    else:
        st.caption("The credentials come from the server's environment variables.")


def render_advisory_deductions() -> None:
    """Render an amount input for each category of advisory."""
    preferences = session.get_workspace().get_preferences()
    st.header("Deductions for MOT advisories", anchor=False)
    st.write("Each advisory beside the price has a button that deducts the amount for its kind. Set your own costs.")
    with st.container(horizontal=True):
        for category in DefectCategory:
            amount = float(preferences.get_advisory_deduction(category))
            st.number_input(
                category.value,
                min_value=0.0,
                width=156,
                **form_fields.AMOUNT_INPUT_OPTIONS,
                **form_fields.bind_widget(f"deduction_{category.name}", amount, partial(_save_deduction, category)),
            )


def _save_deduction(category: DefectCategory, amount: float | None) -> None:
    preferences = session.get_workspace().get_preferences()
    amounts = {other: preferences.get_advisory_deduction(other) for other in DefectCategory} | {category: amount or 0.0}
    session.update_preferences(advisory_deductions=tuple(amounts.values()))


def _render_credentials_form() -> None:
    # A new key after each save empties the inputs in the browser.
    key_prefix = f"{_KEY_PREFIX}{mot_service.is_lookup_configured(session.get_workspace())}_"
    with st.form(f"{key_prefix}form", width=560):
        values = {
            name: st.text_input(
                _CREDENTIAL_LABELS[name],
                type="password" if name in ("client_secret", "api_key") else "default",
                autocomplete="off",
                key=f"{key_prefix}{name}",
            )
            for name in mot_service.list_editable_credentials()
        }
        st.caption("They are stored on this server for everyone who uses it, and are left out of backups and exports.")
        if st.form_submit_button("Test and save", type="primary"):
            with session.display_errors():
                with st.spinner("Contacting the DVSA…"):
                    mot_service.save_credentials(session.get_workspace(), values)
                clear_widget_values(key_prefix)
                st.toast("The DVSA accepted the credentials, and they are saved.", icon=":material/check:")
                st.rerun()
