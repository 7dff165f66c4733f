"""The columns `agreement_values` and `advantage`, and `Domain.get_outcome_index`."""

import json

import pytest

import convoy
from convoy.settings.domain import Domain, Issue

DOMAIN = Domain("", (Issue('dr"ink', ("tea", "café\\", "2")), Issue("price", range(-1, 3))))


def test_outcome_encodings_are_inverses():
    for outcome in range(DOMAIN.size):
        values = DOMAIN.values(outcome)
        assert DOMAIN.format_outcome_json(outcome) == json.dumps(values, ensure_ascii=False)
        assert DOMAIN.get_outcome_index(dict(reversed(values.items()))) == outcome
    assert DOMAIN.get_outcome_index({'dr"ink': 2, "price": 1.0}) == 2 * 4 + 2


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({'dr"ink': "tee", "price": 0}, "no value 'tee'; did you mean 'tea'"),
        ({'dr"ink': "tea", "price": 0.5}, "use an integer from -1 to 2"),
        ({'dr"ink': "tea", "prize": 0}, "did you mean 'price'"),
        ({'dr"ink': "tea"}, "issue 'price' has no value"),
    ],
)
def test_get_outcome_index_rejects_invalid_values(values, message):
    with pytest.raises(convoy.InputError, match=message):
        DOMAIN.get_outcome_index(values)


def test_rows_contain_the_agreement_and_the_advantage():
    issue = {"values": ["punt", "canoe"], "evaluations": {"A": [1, 0], "B": [3, 4]}}
    negotiators = {"A": {"offers": "hardliner", "accept": "never"}, "B": {"offers": "hardliner"}}
    negotiators["B"]["reservation"] = 0.25
    document = {"rounds": 2, "domain": {"issues": {"boat": issue}}, "negotiators": negotiators}
    runs = convoy.run(document | {"sweep": {"negotiators.B.accept": ["time", "never"]}})
    assert runs.agreement_values[:2].tolist() == ['{"boat": "punt"}'] * 2
    assert runs.agreement_values[2:].isna().all()
    assert runs.advantage.tolist() == [1, 0.5, 0, 0]
