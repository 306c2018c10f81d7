"""Persistence of markets, the book, drafts and preferences. docs/architecture.md describes the formats."""
