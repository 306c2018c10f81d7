"""The Data page: add sales, stock and other sellers' adverts to the dealer's market, and manage saved markets."""

import streamlit as st

from leafsim.ui import data_page, header, market_admin, price_index, session

workspace = session.get_workspace()
st.title("Your data", anchor=False)
st.write("Your sales, your stock and other sellers' adverts join the UK guide in one market, which prices every car.")
if workspace.is_synthetic:
    st.info("This is where you would drop in each month's files. Remove the demo to use your own.")
    st.stop()
if workspace.is_demo:
    st.info("In this demo your files are private to this visit and are never saved. Reloading the page clears them.")

data_page.render_upload_section()
if market_admin.render_dealer_market():
    data_page.render_market_summary()
market_admin.render_separate_markets()
header.render_2020_dataset_button()
price_index.render_index_section()
