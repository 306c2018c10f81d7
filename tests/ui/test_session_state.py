"""The typed session state: its lifetime, its exclusive access to `st.session_state`, and upload resets."""

import ast

from streamlit.testing.v1 import AppTest

from leafsim.filesystem import APP_ROOT


def run_script(body):
    """Return an app that has run `body` once."""
    imports = (
        "import streamlit as st\nfrom leafsim.ui import session, uploads\nfrom leafsim.ui.session_state import *\n"
    )
    app = AppTest.from_string(imports + body, default_timeout=60).run()
    assert not app.exception
    return app


def find_source_files(predicate):
    """Return the names of the source files with a syntax node that satisfies `predicate`."""
    paths = [APP_ROOT / "app.py", *APP_ROOT.glob("pages/*.py"), *APP_ROOT.glob("leafsim/**/*.py")]
    return [path.name for path in paths if any(map(predicate, ast.walk(ast.parse(path.read_bytes()))))]


def test_streamlit_session_state_has_single_accessor_module():
    file_names = find_source_files(lambda node: isinstance(node, ast.Attribute) and node.attr == "session_state")
    assert file_names == ["session_state.py"]


def test_get_session_state_persists_across_runs_but_not_sessions():
    body = "get_session_state().tour_step += 1\nst.text(get_session_state().tour_step)"
    assert run_script(body).run().text[0].value == "2"
    assert run_script(body).text[0].value == "1"


def test_store_uploads_resets_only_given_upload_key():
    app = run_script("""
for upload_key in ("first", "second"):
    uploads.get_or_compute(f"{upload_key}.step", 1, lambda: "old")
    set_widget_value(f"{upload_key}.choice", "old")
uploads.store_uploads("first", [])
for upload_key in ("first", "second"):
    cached_value = uploads.get_or_compute(f"{upload_key}.step", 1, lambda: "new")
    st.text(f'{cached_value} {get_widget_value(f"{upload_key}.choice")}')
""")
    assert [text.value for text in app.text] == ["new None", "old old"]
