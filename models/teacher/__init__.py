"""An open LLM whose answers are ablated to make training labels."""
