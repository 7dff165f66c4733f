"""A GENIUS domain in which each negotiator's best outcome is negative for the opponent."""

ISSUE_XML = """<objective index="0" name="root" type="objective">
<issue index="1" name="price" type="discrete" etype="discrete" vtype="discrete">
<item index="1" value="low" evaluation="{}"/>
<item index="2" value="medium" evaluation="{}"/>
<item index="3" value="high" evaluation="{}"/>
</issue><weight index="1" value="1"/></objective>"""


def make_negative_utility_document(directory):
    """Write the profiles to `directory`, and return a 5-round scenario that ends with no deal."""
    profile_paths = [directory / "buyer.xml", directory / "seller.xml"]
    for path, evaluations in zip(profile_paths, [(10, 4, -6), (-6, 4, 10)], strict=True):
        path.write_text(f"<utility_space>{ISSUE_XML.format(*evaluations)}</utility_space>")
    domain_path = directory / "domain.xml"
    utility_space = f"<utility_space>{ISSUE_XML.format(1, 1, 1)}</utility_space>"
    domain_path.write_text(f"<negotiation_template>{utility_space}</negotiation_template>")
    strategy = {"offers": "hardliner", "accept": "never"}
    return {
        "rounds": 5,
        "domain": {"file": str(domain_path), "profiles": list(map(str, profile_paths))},
        "negotiators": {"buyer": strategy, "seller": dict(strategy)},
    }
