"""Plays a client's session log through the engine."""
