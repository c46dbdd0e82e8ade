"""Prepares the rows from which esci's trainer makes the built-in encoder and interpreters."""
