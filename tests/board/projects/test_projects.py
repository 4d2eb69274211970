from tests.support.boards import refused


def test_first_use_creates_a_project_and_put_changes_what_is_sent(board, ada):
    ada.add(project="Web"), ada.add(project="web")
    ada.call("PUT", "/v1/projects/web", display_name="Website", repo="example/web")
    ada.call("PUT", "/v1/projects/web", description="The site")
    [project] = ada.get("/v1/projects")["items"]
    assert (project["display_name"], project["repo"]) == ("Website", "example/web")
    assert len(board.journal("project.created")) == 1


def test_alias_stands_for_its_project_everywhere(ada):
    ada.call("PUT", "/v1/projects/web", aliases=["site"])
    task = ada.add(project="site")
    assert ada.task(task)["project"] == "web"
    assert ada.ids(project="site") == [task]
    assert ada.next(project="site") == task
    for alias in "site", "web":
        with refused("NAME_TAKEN"):
            ada.call("PUT", "/v1/projects/other", aliases=[alias])
