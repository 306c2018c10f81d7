"""The dashboard's entry point: the ASGI app, the authorization check and page navigation."""

import streamlit as st
from starlette.middleware import Middleware

from leafsim import server
from leafsim.ui import data_recovery, header, session, sign_in, theme


def main() -> None:
    """Render the requested page, or the sign-in page if the user is not authorized."""
    st.set_page_config(page_icon=theme.ICON_SVG, layout="wide")
    daily_pages = [
        st.Page("pages/price.py", title="Price a car", icon=":material/directions_car:", default=True),
        st.Page("pages/appraisals.py", title="Appraisals", icon=":material/assignment:"),
        st.Page("pages/stock.py", title="My stock", icon=":material/garage:"),
        st.Page("pages/buying.py", title="Buying", icon=":material/gavel:"),
        st.Page("pages/sales.py", title="Data", icon=":material/upload:"),
        st.Page("pages/settings.py", title="Settings", icon=":material/settings:"),
    ]
    analysis_pages = [
        st.Page("pages/results.py", title="Results", icon=":material/trending_up:"),
        st.Page("pages/market.py", title="The market", icon=":material/bar_chart:"),
        st.Page("pages/accuracy.py", title="Accuracy", icon=":material/target:"),
        st.Page("pages/how_it_works.py", title="How it works", icon=":material/lightbulb:"),
    ]
    is_authorized = sign_in.is_user_authorized()
    # Streamlit does not collapse a section with an empty heading into a menu, so `daily_pages` need one click.
    page = st.navigation({"": daily_pages, "Analysis": analysis_pages}, position="top" if is_authorized else "hidden")
    st.set_page_config(page_title=f"{page.title} · {theme.APP_NAME}")
    theme.apply_theme()
    if not is_authorized:
        sign_in.render_sign_in_page()
        return
    with session.display_errors(), data_recovery.offer_recovery():
        if page.url_path:  # the home page renders the header itself, to put its search input there
            header.render_header(page.url_path)
        page.run()


# Pass a function: with a script path, a direct link to a file in pages/ would bypass the authorization check.
app = st.App(main, middleware=[Middleware(server.AccessMiddleware)], lifespan=server.run_lifespan)
server.prepare_startup()

if __name__ == "__main__":
    main()
