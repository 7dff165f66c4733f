"""Renderer-independent plot data, for both the Matplotlib figures and the visual server."""
