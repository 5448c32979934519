"""Histories, ledgers and views. Imports neither mitmproxy nor Textual."""
