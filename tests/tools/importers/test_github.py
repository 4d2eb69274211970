import json

from tests.support.boards import ACCEPTANCE
from tests.support.commands import tally

REPO = "https://github.com/example/repo"


def issue(number, repo=REPO, **fields):
    url = f"{repo}/issues/{number}"
    return {"number": number, "title": f"Issue {number}", "url": url, "state": "OPEN", **fields}


def run(issues, **expected):
    options = ("--project", "old", "--acceptance", ACCEPTANCE)
    text = issues if isinstance(issues, str) else json.dumps(issues, indent=1)
    return tally("import", "github", "-", *options, stdin=text.encode(), **expected)


def test_issues_arrive_with_their_states_links_and_comments(imported):
    body = "Why\r\n\r\n## Acceptance criteria\r\n- The page loads in a second\r\n\r\n## Notes\r\nx"
    comments = [{"author": {"login": "someone"}, "body": "Me too"}]
    elsewhere = issue(1, "https://github.com/example/other")
    report = run(
        [
            issue(5, blockedBy={"nodes": [{"number": 4}, {"number": 2}, elsewhere]}),
            issue(4, blockedBy=[{"number": 1}], parent={"number": 3}, comments=comments, body=body),
            issue(3, labels=[{"name": "priority: P1"}, {"name": "bug"}], body=None),
            issue(2, state="CLOSED", stateReason="NOT_PLANNED"),
            issue(1, state="CLOSED", stateReason="COMPLETED"),
        ]
    ).out
    tasks = imported()
    assert [tasks[n]["status"] for n in "12345"] == ["accepted", "closed", "open", "open", "open"]
    assert (tasks["4"]["depends_on"], tasks["4"]["parent"]) == (["1"], "3")
    assert tasks["4"]["acceptance"] == "- The page loads in a second"
    assert (tasks["4"]["metadata"]["comments"], tasks["4"]["repo"]) == (comments, REPO)
    assert (tasks["3"]["priority"], tasks["3"]["labels"]) == (1, ["priority: P1", "bug"])
    assert tasks["5"]["depends_on"] == ["4"]
    assert report.count("Skipped") == 2


def test_malformed_export_is_refused_by_line(imported):
    for text, complaint in [
        ('[\n{"number": 1, "title": "a"},\n{"number": 2}\n]', "Line 3: `title`"),
        ('[\n{"number": 1, "title": "a"},\n{"num', "Line 3"),
        ('{"number": 1, "title": "a"}', "one JSON array"),
        ("", "one JSON array"),
    ]:
        assert complaint in run(text, code=1).err
    assert imported() == {}


def test_second_repositorys_numbers_are_not_mistaken_for_the_firsts(imported):
    run([issue(1)])
    other = "https://github.com/example/other"
    assert "another --project" in run([issue(2, other), issue(1, other)], code=1).err
    assert imported().keys() == {"1"}


def test_criterion_is_read_from_markdown_as_people_write_it(imported):
    script = "Run this and see it pass:\n```sh\n# comment\nmake test\n```"
    expected = {
        f"## Acceptance Criteria\n{script}\n## Notes\nx": script,
        "**Acceptance criteria:**\nAll of the tests pass.\n**Notes**\nx": "All of the tests pass.",
        "Done when: all of the tests pass on CI": "all of the tests pass on CI",
        "### Acceptance criteria\n\n<!-- Say how we know that it is done -->": ACCEPTANCE,
        "Acceptance testing is slow, and has been for a long time.": ACCEPTANCE,
    }
    run([issue(number, body=body) for number, body in enumerate(expected)])
    tasks = imported()
    assert [tasks[str(n)]["acceptance"] for n in range(5)] == list(expected.values())
