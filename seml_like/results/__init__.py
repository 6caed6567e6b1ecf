"""Notebook queries, summaries and the report."""
