"""Contents of secrets.toml for the server tests."""

AUTH_TOML = """
[auth]
redirect_uri = "https://cars.example.com/oauth2callback"
cookie_secret = "secret"
client_id = "id"
client_secret = "secret"
server_metadata_url = "https://provider.example.com/"
"""
TEAM_TOML = AUTH_TOML + '[access]\nallowed = ["@team.example", "One@other.example"]\n'
