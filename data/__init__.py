"""Fitted tables that ship with the app, and the scripts that make them."""
