"""Runs planned jobs through Hydra's launchers, carries them on, and reports on their folders."""
