"""Explain a price through comparables, Shapley waterfalls, a similarity scatter and tutorial data."""
