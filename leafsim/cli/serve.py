"""The default command, which starts the dashboard server."""

import argparse
import os
import runpy
import sys

from leafsim.filesystem import APP_ROOT


def run_server(options: argparse.Namespace) -> None:
    """Run the server until it stops.

    `streamlit run` opens its port before it loads app.py. Loading app.py first rejects an unsafe configuration before
    the port opens.
    """
    if options.port is not None:
        os.environ["STREAMLIT_SERVER_PORT"] = str(options.port)
    if options.address is not None:
        os.environ["STREAMLIT_SERVER_ADDRESS"] = options.address
    if options.demo:
        os.environ["LEAFSIM_DEMO"] = "1"

    from leafsim.server import streamlit_compat

    script = str(APP_ROOT / "app.py")
    sys.argv = [script]
    streamlit_compat.set_main_script_path(script)  # Streamlit reads its config from the script's directory
    runpy.run_path(script)["app"].run()
