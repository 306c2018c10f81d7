"""URL paths under the server's base path, and the static error page, which needs no Streamlit session."""

from html import escape
from http import HTTPStatus
from string import Template

from starlette.responses import HTMLResponse

from leafsim.server import streamlit_compat

_ERROR_PAGE_TEMPLATE = Template("""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>$title</title>
<style>
  :root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; }
  main { max-width: 28rem; margin: 15vh auto 0; padding: 0 1rem; }
  h1 { font-size: 1.6rem; line-height: 1.2; }
  a { display: inline-block; padding: 0.6rem 1rem; border-radius: 0.4rem; }
  a { background: #1F66B8; color: white; text-decoration: none; }
</style>
<main><h1>$title</h1><p>$advice</p><a href="$link">$action</a></main>
</html>
""")


def build_app_path(route: str) -> str:
    """Return the absolute path of `route`: "media/" gives "/media/", or "/cars/media/" with the base path "cars"."""
    return streamlit_compat.build_url_path(route)


def build_error_page(
    status: HTTPStatus, title: str, advice: str, link: str = "", action: str = "Try again"
) -> HTMLResponse:
    """Return an HTML error page with one button, which opens `link` or, if that is empty, reloads the page."""
    page = _ERROR_PAGE_TEMPLATE.substitute(
        title=escape(title), advice=escape(advice), link=escape(link), action=escape(action)
    )
    return HTMLResponse(page, status, headers={"Cache-Control": "no-store"})
