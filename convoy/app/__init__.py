"""The visual server: a Solara page that plays one run and edits its scenario."""
