"""Fits the UK guide and the price index: uv run python -m data.guide_fit ../shared/data"""
