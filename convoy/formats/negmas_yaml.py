"""Recognition of NegMAS's YAML domains and profiles, which are not supported."""

import re

from convoy.settings.errors import InputError

#: NegMAS stores the class of a serialized object under a top-level key.
_CLASS_KEY = re.compile(
    r"""^\ufeff?(?:type|__python_class__):[ \t]*["']?[\w.]*(?:Utility|UFun|Fun\b|OutcomeSpace)""",
    re.MULTILINE,
)


def reject_negmas_yaml(text: str) -> None:
    """Raise `InputError` if `text` is a NegMAS utility function or outcome space in YAML."""
    if _CLASS_KEY.search(text):
        raise InputError(
            "the NegMAS YAML format is not supported; convert the file to GENIUS XML "
            "with NegMAS's Scenario.to_genius_folder, and list those files under [domain]"
        )
