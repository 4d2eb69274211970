import pytest

from tallyboard import Client
from tallyboard.core.wording import some_of
from tests.support.commands import tally


@pytest.mark.parametrize(
    ("items", "said"),
    [([], ""), (["a", "b"], "a, b"), ([1, 2, 3], "1, 2 and 1 more")],
)
def test_list_that_is_cut_says_how_many_more_there_are(items, said):
    assert some_of(items, 2) == said


def test_cap_of_under_a_cent_is_not_shown_as_nothing():
    with Client() as client:
        client.set_caps(project="shop", max_cost=20, max_task_cost=0.004)
    said = tally("usage", "--project", "shop").out
    assert "shop may spend $20.00 in 24 hours, and $0.0040 for a task." in said
