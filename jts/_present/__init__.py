"""Summaries, plots and files. They use only results, and import pandas and matplotlib lazily."""
