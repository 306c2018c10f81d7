"""The Results page: turnover, margins and the accuracy of past predictions against the dealer's sales."""

import streamlit as st

from leafsim.services import dealer_service
from leafsim.ui import results_page, session, widgets

sales_market = dealer_service.find_dealer_sales_market(session.get_workspace(), session.open_market())
st.title("Your results", anchor=False)
if sales_market is None:
    st.info("This needs your own sales. Include the date in and the purchase price to see days to sell and margins.")
    st.page_link("pages/sales.py", label="Add my sales", icon=":material/upload:")
else:
    widgets.render_caption(f"From “{sales_market.title}”: {sales_market.basis}.")
    views = {
        "What sells": results_page.render_turnover_tab,
        "Month by month": results_page.render_backtest_tab,
        "My appraisals": results_page.render_sold_appraisals_tab,
    }
    widgets.render_lazy_tabs(views, "results_tab", sales_market)
results_page.render_export_button()
