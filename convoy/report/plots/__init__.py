"""Matplotlib figures of sweeps and of single runs."""
