import pytest

from tallyboard import Client
from tests.support.boards import ACCEPTANCE


class Team(Client):
    def add(self, title="Work", **fields):
        return self.post_task(title=title, acceptance=ACCEPTANCE, **fields).number

    def status(self, task):
        return self.get_task(task=task).task.status

    def delivery(self, task):
        return self.get_task(task=task).deliveries[-1]

    def content(self, task):
        return self.get_artifact(sha256=self.delivery(task).content_sha256).content

    def lease(self, task):
        return self.get_task(task=task).leases[-1]


@pytest.fixture
def team():
    with Team() as client:
        yield client
