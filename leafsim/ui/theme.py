"""The app name, logo and custom CSS, and viewport detection, for which Streamlit has no Python API."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import streamlit as st

from leafsim.presentation import palette
from leafsim.presentation.waterfall_charts import WATERFALL_STYLESHEET
from leafsim.ui.session_state import get_session_state, get_widget_value

APP_NAME = "LeafSim"

# Inline SVG, because an emoji or a named icon would be fetched from another host.
_PRICE_TAG_SVG = (
    f'<path d="M3 6a3 3 0 0 1 3-3h10l13 13a2 2 0 0 1 0 3L19 29a2 2 0 0 1-3 0L3 16z" fill="{palette.BLUE}"/>'
    '<circle cx="9.5" cy="9.5" r="2.2" fill="#fff"/>'
    '<path d="M12 18l3.5 3.5 6.5-7.5" fill="none" stroke="#fff" stroke-width="2.6" stroke-linecap="round" '
    'stroke-linejoin="round"/>'
)
ICON_SVG = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">{_PRICE_TAG_SVG}</svg>'
_LOGO_SVG = (
    f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 116 32" width="116" height="32">{_PRICE_TAG_SVG}'
    '<text x="37" y="22.5" textLength="76" lengthAdjust="spacingAndGlyphs" font-family="Arial, sans-serif" '
    f'font-size="19" font-weight="700" fill="{palette.BLUE}">{APP_NAME}</text></svg>'
)

_STYLESHEET = """
/* The table and the charts fit beside the price on a laptop. */
@media (min-width: 737px) { .stMainBlockContainer { padding-inline: 2rem; } }
.st-key-price_card h3, .st-key-offer_card h2 { padding-top: 0; }
/* The search input and the vehicle's fields share the row's width, and wrap only below these minimums. */
.st-key-typed_car, div:has(> .st-key-toolbar) { flex: 1 1 220px !important; }
@media (min-width: 641px) { div:has(> .st-key-toolbar) { flex-basis: 640px !important; } }
div:has(> .st-key-job_status:empty) { display: none; }
.st-key-vehicle_fields > div { flex: 1 1 0 !important; min-width: 104px !important; }
.st-key-vehicle_fields > .st-key-car_year_field { flex-grow: 0.6 !important; min-width: 84px !important; }
.st-key-vehicle_fields > :is(.st-key-car_model_field, .st-key-car_trim_field) { flex-grow: 1.3 !important; }
/* The three charts share a row on a laptop, and wrap below these widths. */
.st-key-charts > div:has(> .st-key-waterfall_column) { flex: 2 1 430px !important; }
.st-key-charts > div:has(> .st-key-scatter_column) { flex: 2 1 255px !important; }
.st-key-charts > div:has(> .st-key-histogram_column) { flex: 1 1 195px !important; }
/* These toolbars would cover the controls above them. */
:is(.st-key-comparables, .st-key-scatter, .st-key-histogram) .stElementToolbar { display: none; }
.legend { display: flex; flex-wrap: wrap; gap: 0 1rem; font-size: 0.82rem; }
.legend i { display: inline-block; width: 1.7rem; height: 0.75rem; margin-right: 0.35rem; border-radius: 2px; }
/* On a touch screen a table's toolbar is always visible, and needs a margin. */
@media (hover: none) { .stDataFrame { margin-top: 1.5rem; } }
/* Remove script-only elements from the layout. */
.st-key-screen, .stElementContainer:has(> .stHtml > script:only-child) { display: none; }
/* Dim stale elements during a slow rerun. Streamlit's opacity transition makes the browser repaint every element on
   its own compositing layer, even if the rerun ends before the transition starts. */
.stElementContainer[data-stale="true"] {
    opacity: var(--stale-opacity, 1); transition: none; animation: dim 0s 0.5s forwards;
}
@keyframes dim { to { --stale-opacity: 0.33; } }
.stTabs [role="tablist"] { opacity: 1; transition: none; }
/* primaryColor is used for both selected text and filled controls. It is pale in dark mode, so those need dark text. */
[data-testid^="stBaseButton-primary"]:enabled, .stMultiSelect [data-tag], [role="gridcell"] [data-selected],
.stDateInput [role="spinbutton"]:focus {
    color: light-dark(#FFFFFF, #0A0F16) !important;
}
"""


_VIEWPORT_KEY = "screen"
_MAX_PHONE_WIDTH = 640  # pixels; Streamlit's breakpoint for stacking columns

# Reports only if the server's assumption (`data`) is wrong, so most sessions need no second run.
_VIEWPORT_SCRIPT = f"""export default function ({{ data, setStateValue }}) {{
    const mediaQuery = matchMedia("(max-width: {_MAX_PHONE_WIDTH}px)");
    const reportViewport = () => mediaQuery.matches !== data && setStateValue("is_phone", mediaQuery.matches);
    reportViewport();
    mediaQuery.onchange = reportViewport;
    return () => {{ mediaQuery.onchange = null; }};
}}"""


def apply_theme() -> None:
    """Render the logo and inject the stylesheet."""
    st.logo(_LOGO_SVG, size=28)
    # Streamlit sets color-scheme on the app container only, and dialogs and menus are outside it.
    colour_scheme = "dark" if st.context.theme.type == "dark" else "light"
    st.html(f"<style>body {{ color-scheme: {colour_scheme}; }} {_STYLESHEET} {WATERFALL_STYLESHEET}</style>")


def is_phone() -> bool:
    """Return whether the viewport is phone-sized, using the User-Agent header until the browser reports it."""
    reported_is_phone = get_session_state().is_phone
    return "Mobi" in st.context.headers.get("User-Agent", "") if reported_is_phone is None else reported_is_phone


def create_overflow_menu(label: str) -> AbstractContextManager[Any]:
    """Return a popover on a phone, or else a no-op context, for buttons that fit a row only on a wide screen."""
    return st.popover(label) if is_phone() else nullcontext()


def install_viewport_listener() -> None:
    """Install the component that updates `SessionState.is_phone` from the viewport width."""

    def handle_viewport_change() -> None:
        get_session_state().is_phone = bool(get_widget_value(_VIEWPORT_KEY)["is_phone"])

    listener = st.components.v2.component("screen", js=_VIEWPORT_SCRIPT)
    listener(key=_VIEWPORT_KEY, data=is_phone(), on_is_phone_change=handle_viewport_change, width="content")
