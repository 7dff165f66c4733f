"""The bilateral game: two negotiators exchange offers over the outcomes of a domain."""
