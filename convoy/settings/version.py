"""The version recorded in the package metadata and in results."""

VERSION = "0.2.0"
