"""Valuations and markets as charts, tables, PDFs and spreadsheets. Nothing here imports Streamlit."""
