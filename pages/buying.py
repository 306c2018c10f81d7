"""The Buying page: the maximum bid for each lot of an auction or trade list. It does not modify the inventory."""

from functools import partial

import streamlit as st

from leafsim.dealer.batch_pricing import generate_example_lots
from leafsim.ui import buying, list_upload, mot_list_check, preferences, session, stored_lot_list, theme, uploads

market = session.open_market()
st.title("Auction bids", anchor=False)
upload_key = uploads.SYNTHETIC_UPLOAD_KEY if session.get_workspace().is_synthetic else "lot_files"
stored_lot_list.restore_lot_list(upload_key)
files = uploads.render_file_uploader("An auction or trade list", upload_key)
if not files:
    stored_lot_list.store_lot_list(upload_key)
    st.write("Drop in a catalogue to see the maximum bid for each lot, after fees, preparation, your profit and VAT.")
    list_upload.render_example_button(upload_key, partial(generate_example_lots, market))
    preferences.render_bid_preferences(market.basis)
    st.stop()

# On a phone the bids come before the settings, which would fill the screen.
phone_container = st.container(gap="xsmall") if theme.is_phone() else None
with st.container(gap="xsmall"):
    priced_lots = list_upload.price_uploaded_list(market, files, upload_key)
    if priced_lots is None:
        stored_lot_list.store_lot_list(upload_key)
        st.stop()
    priced_lots = mot_list_check.check_auction_list(priced_lots, upload_key)
    bids = buying.configure_bids(priced_lots, upload_key)
    preferences.render_bid_preferences(market.basis)
with phone_container or st.container():
    buying.render_bids(bids, upload_key)
stored_lot_list.store_lot_list(upload_key)
