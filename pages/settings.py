"""The Settings page: DVSA credentials, deductions for MOT advisories, and backups."""

import streamlit as st

from leafsim.services import backup_service
from leafsim.ui import data_recovery, mot_settings, session

st.title("Settings", anchor=False)
mot_settings.render_credentials()
mot_settings.render_advisory_deductions()
if backup_service.can_back_up(session.get_workspace()):
    st.header("Backups", anchor=False)
    with st.container(horizontal=True):
        data_recovery.render_backup_buttons()
