"""Renderers that convert one recorded step to the SVG or HTML markup of each panel."""
