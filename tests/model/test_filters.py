import pytest

from seml_like.api.queries import selection_of
from seml_like.cli.parsing.arguments import Arguments
from seml_like.model.errors import UsageError


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f'{{"a": {{"$in": [1, {2**63}]}}}}', "64 bits"),
        (r'{"a\u0000": 1}', "NUL"),
        (r'{"a": "\ud800"}', "Unicode"),
        (r'{"\ud800": 1}', "Unicode"),
        ('{"$or": [{"$where": "while(1){}"}]}', "JavaScript"),
        ('{"$expr": {"$function": {"body": "", "args": [], "lang": "js"}}}', "JavaScript"),
        ('{"a":' * 200 + "1" + "}" * 200, "nested"),
    ],
)
def test_a_filter_that_the_server_must_not_see_is_refused(text, reason):
    with pytest.raises(UsageError, match=f"--filter-dict.*{reason}"):
        Arguments({"--filter-dict": text}).filters()


def test_an_operator_as_a_value_and_the_largest_integer_pass():
    wanted = {"a": "$where", "b": 2**63 - 1}
    assert Arguments({"--filter-dict": repr(wanted)}).filters()["where"] == wanted


def test_a_notebook_filter_is_checked_too():
    with pytest.raises(UsageError, match=r"filter_dict.*64 bits"):
        selection_of({"config.n": (10**30,)})
