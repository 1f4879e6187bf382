"""The events of what a user and a crew say to each other."""

from qualify.evidence.events.core import Event, event
from qualify.evidence.events.run import ChildExited

USER = "user"  # The name of the model that plays the user, as a caller.
CREW = "crew"  # The name of the child that a conversation is held with.
WAITING_FOR_THE_USER = "was waiting for the user"  # How a conversation ends that is cut short between turns.


@event
class UserSaid(Event):
    """The crew was sent a message from its user. For a plain command, that is all of its stdin."""

    kind = "user_said"
    content = ("text",)
    turn: int  # From 1.
    text: str = ""
    is_by_a_model: bool = False
    may_overlap: bool = False  # The crew may still have been working on the turn before, in the background.


@event
class CrewReplied(Event):
    """The crew answered one turn of a conversation."""

    kind = "crew_replied"
    content = ("text",)
    turn: int
    text: str = ""


@event
class CrewPrinted(Event):
    """A program printed something that is no reply, such as a greeting."""

    kind = "crew_printed"
    content = ("text",)
    text: str = ""


@event
class ConversationEnded(ChildExited):
    """A conversation is over. Rules read this as they read the exit of a plain command, and it has that one's name.

    Its code is 0 if every turn was answered and 1 if one failed, however the crew's process then ended. `last_line`
    has the end of what the crew printed or sent in a turn that it did not answer.
    """

    kind = "conversation_ended"
    subject = "the crew"


@event
class ConversationStopped(Event):
    """A conversation could not begin or go on, through no fault of the crew's."""

    kind = "conversation_stopped"
    reason: str
    hint: str


@event
class UserRanOut(Event):
    """The model that plays the user had used all of its turns, and had not said that it was done."""

    kind = "user_ran_out"
    turns: int


@event
class UserLeftEarly(Event):
    """The model that plays the user said that it was done, and had never given a fact that its goal has."""

    kind = "user_left_early"
    fact: str
