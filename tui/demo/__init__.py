"""A scripted agent and model at work on an invented web shop."""
