"""Delivery profiles: who reads an answer, and what they want of it."""

from typing import Literal, NamedTuple

ProfileName = Literal["operator", "engineer", "researcher", "executive"]


class Profile(NamedTuple):
    max_words: int
    """Outside code."""
    max_sentence_words: int
    wants: str

    @property
    def contract(self) -> str:
        return f"{self.wants} No preamble. At most {self.max_words} words outside code."


PROFILES: dict[ProfileName, Profile] = {
    "operator": Profile(250, 25, "Give the state first, then numbered steps with exact commands."),
    "engineer": Profile(600, 35, "Give the result first, then the code, then its limits."),
    "researcher": Profile(1200, 45, "Give the finding first, then the evidence and its doubts."),
    "executive": Profile(200, 25, "Give the conclusion first, then cost and risk, in plain words."),
}
