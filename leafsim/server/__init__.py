"""The HTTP server: its three modes (local, team and demo), and access control in each.

`settings` reads the mode from secrets.toml, and `startup` runs before the first request. `middleware` checks every
request, and delegates logins to `auth` and WebSocket sessions to `connections`. `http_utils` builds paths and error
pages. `streamlit_compat` is the only module that imports Streamlit's internals.
"""

from leafsim.server.middleware import AccessMiddleware
from leafsim.server.settings import ServerMode, get_server_mode
from leafsim.server.startup import prepare_startup, run_lifespan

__all__ = ["AccessMiddleware", "ServerMode", "get_server_mode", "prepare_startup", "run_lifespan"]
