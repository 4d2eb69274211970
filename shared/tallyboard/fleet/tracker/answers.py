"""A writer's reply to an agent's question."""

from tallyboard.board.tasks.models import Task
from tallyboard.core.errors import TallyError, is_passing
from tallyboard.fleet.backlogs.prose import visible
from tallyboard.fleet.forges.records import ForgeComment
from tallyboard.fleet.landing.reporting import as_notes
from tallyboard.fleet.tracker.link import Link


def pass_on_the_answer(link: Link, task: Task, comments: list[ForgeComment]) -> None:
    """It is whatever writers have said since the question was posted."""
    if "answer" not in task.waiting_for:
        return
    question = link.client.get_task(task=task.id).questions[-1]
    asked = next((x.id for x in comments if link.marker_of(x) == question.id), None)
    options = {str(place): option for place, option in enumerate(question.options, 1)}
    replies = [
        f"{options.get(text.rstrip('.'), text)}\n({each.user.login}, on the issue)"
        for each in comments
        if asked and each.id > asked and (text := visible(each.body).strip())
        if not link.marker_of(each) and link.forge.may_write(each.user)
    ]
    if not replies or question.answer is not None:
        return
    try:
        link.user.answer_question(task=task.id, text=as_notes("\n\n".join(replies)))
        link.say(f"Task {task.number} has its answer, from issue {task.external_id}.")
    except TallyError as error:
        if is_passing(error):
            raise
        link.say(f"The answer on issue {task.external_id} was not taken: {error.message}")
