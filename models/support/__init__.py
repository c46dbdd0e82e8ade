"""Makes the built-in models' weights for support."""
