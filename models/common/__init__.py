"""What the recipes of the built-in models share."""
