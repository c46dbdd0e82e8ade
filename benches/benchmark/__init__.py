"""Measures esci over HTTP. docs/performance.md has the method and the figures."""
