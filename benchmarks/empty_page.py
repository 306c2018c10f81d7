"""A minimal Streamlit page: the lower bound on the time of a rerun after a mileage edit."""

import streamlit as st

st.metric("Price", st.number_input("Mileage", value=32_866))
