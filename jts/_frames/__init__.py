"""Reads users' arrays and tables, with their calendars, and puts the labels back on results."""
