"""Turns what a user types, and their config files, into a plain validated dict."""
