"""Rows that teach who asked for a tool call."""
