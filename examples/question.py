"""An agent asks a question, a person answers it, and the task becomes ready again."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from tallyboard import Client, TallyError


def main(person: Client, agent: Client) -> None:
    task = person.post_task(title="Add an export", acceptance="A spreadsheet can open the file.")

    agent.claim_task(task=task.number)
    agent.ask_question(task=task.number, question="Which format?", options=["CSV", "ODS"])
    try:
        agent.deliver_task(task=task.number, content="A guess")
    except TallyError as error:  # Asking ended the agent's lease.
        print("Refused:", error.code)

    for need in person.list_needs().items:
        if need.kind == "question" and need.task:
            print(need.reason, " or ".join(need.options))
            person.answer_question(task=need.task, text=need.options[0])

    print("Ready again:", agent.get_task(task=task.number).task.ready)


if __name__ == "__main__":
    os.environ.pop("TALLY_KEY", None)  # The scratch board would not know your key.
    with TemporaryDirectory() as home, Client(db=Path(home, "board.db"), home=home) as you:
        key = you.register(name="exporter").api_key
        with Client(key=key, db=Path(home, "board.db"), home=home) as exporter:
            main(you, exporter)
