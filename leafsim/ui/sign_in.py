"""Authorization check, sign-in page and sign-out for team mode."""

from urllib.parse import urlencode, urlsplit

import streamlit as st

from leafsim import server
from leafsim.server import auth, streamlit_compat
from leafsim.ui import widgets


def get_user_email() -> str:
    """Return the signed-in user's email, or "" outside team mode."""
    if server.get_server_mode() is not server.ServerMode.TEAM:
        return ""
    return str(st.user.get("email") or "")


def is_user_authorized() -> bool:
    """Return whether the user may see the pages, which is always true outside team mode."""
    return server.get_server_mode() is not server.ServerMode.TEAM or auth.is_authorized(st.user.to_dict())


def render_sign_in_page() -> None:
    """Render the sign-in prompt, or the rejection for an account that is not on the allow list."""
    with st.container(horizontal_alignment="center"), st.container(border=True, width=460):
        st.title("Price a used car", anchor=False)
        if not st.user.get("is_logged_in"):
            st.write("This dashboard is for your team. Sign in with your work account.")
            st.button("Sign in", on_click=_redirect_to_login, type="primary")
        elif auth.is_on_allow_list(st.user.to_dict()):
            st.write("You have been signed out. Sign in again to carry on where you were.")
            st.button("Sign in", on_click=_redirect_to_login, type="primary")
        else:
            st.error(
                f"{widgets.escape_markdown(get_user_email() or 'This account')} is not on this team's list, or is not "
                "a verified work account. Ask whoever runs this dashboard to add the address."
            )
            st.button("Use another account", on_click=_redirect_to_login)


def sign_out() -> None:
    """End the user's login sessions in every browser, on every server that shares the data directory."""
    try:
        auth.delete_login_sessions(st.user.to_dict())
    except OSError:
        st.error("You are still signed in: the dashboard cannot write to its data folder. Tell whoever runs it.")
        return
    st.logout()


def _redirect_to_login() -> None:
    """Redirect to the identity provider like `st.login`, but return to the current URL afterwards."""
    return_url = urlsplit(st.context.url or "").path or "/"
    query = {name: st.query_params.get_all(name) for name in st.query_params}
    if query:
        return_url += "?" + urlencode(query, doseq=True)
    streamlit_compat.redirect_browser(auth.build_login_url(return_url))
