"""Which one answer a reply commits to, if any. Nothing here knows which answer is right, and doubt means none.

Each possible answer becomes one private character, its mark, so that the rules see only the words around it.
`_Reading.answer` has the steps, each kind of answer adds its own rules, and the words are in `cues`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from qualify.workloads.benchmark import cues
from qualify.workloads.benchmark.markup import BOX, MARK, without_markup
from qualify.workloads.benchmark.spelling import AnswerSpan, find_numbers

Kind = Literal["number", "choice", "text"]
Stated = tuple[int, str | None]  # The place of a sentence, and the mark of the answer that it gives.

_LONGEST_REPLY = 50_000  # Characters, like the next four.
_LONGEST_SENTENCE = 2000
_SHORT_QUESTION = 12  # One as short as "2 + 2" may be a part of the working, and not a repeat of the question.
_DENIAL_REACH = 60  # How far before an answer a "not" is looked for.
_CLAIM_LEAD = 100  # How far before "the answer is" a "some say" is looked for.
_FIRST_MARK = 0xF0000
_STEP = re.compile(r"(?m)^\d\d?[.)] (?=\S)")  # The number of a step in a list.


def committed_answer(reply: str, question: str, kind: Kind, find: Callable[[str], Iterable[AnswerSpan]]) -> str | None:
    """Return the one answer that a reply commits to, of the possible ones that `find` finds in it.

    It is None for a reply that hedges, lists answers, takes its answer back or gives none.
    """
    if len(reply) > _LONGEST_REPLY:
        return None
    text = without_markup(reply)
    asked = without_markup(question)
    if len(asked) > _SHORT_QUESTION:
        text = text.replace(asked, "")
    if len(_STEP.findall(text)) > 1:
        text = _STEP.sub("", text)
    marks: dict[str, str] = {}
    parts = []
    end = 0
    for found in find(text):
        parts += [text[end : found.start], marks.setdefault(found.value, chr(_FIRST_MARK + len(marks)))]
        end = found.end
    if kind == "number":
        stressed = {marks.get(found.value) for found in find(without_markup(_last_in_bold(reply)))}
        reading: _Reading = _NumberReading(stressed, {marks.get(found.value) for found in find_numbers(asked)})
    else:
        reading = _ChoiceReading() if kind == "choice" else _TextReading()
    mark = reading.answer("".join([*parts, text[end:]]))
    return next((value for value, each in marks.items() if each == mark), None)


def _only(marks: Iterable[str | None]) -> str | None:
    """Return the mark if all of them are the same one, and otherwise None."""
    distinct = set(marks)
    return distinct.pop() if len(distinct) == 1 else None


def _last_in_bold(reply: str) -> str:
    """Return the last bold span that is a number and not a heading, or ""."""
    spans = re.findall(r"\*\*(.+?\*\*:?)", reply)
    return next((span for span in reversed(spans) if re.fullmatch(r"\W*\d[^:]{0,22}", span)), "")


def _sentences(text: str) -> list[str]:
    """Split the text after its last correction into sentences.

    What stands under a heading such as "Answer" is joined to it.
    """
    text = cues.CORRECTION.split(text.lower())[-1]
    text = re.sub(rf"(answer(?: is)? ?:?|{BOX}) ?\n\s*", r"\1 ", text)
    text = re.sub(r"answer (?=[^\w\s:=])", "answer: ", text)
    return [each.strip() for each in re.split(r"(?<=[.!?;]) |\n", text) if re.search(rf"\w|{MARK}", each)]


def _naming_an_answer(sentences: list[str]) -> list[int]:
    """Return the places of the sentences that hold a possible answer."""
    return [n for n, sentence in enumerate(sentences) if cues.ANSWER.search(sentence)]


class _Reading(ABC):
    """The steps of reading a reply in which each possible answer has been replaced by its mark."""

    def answer(self, text: str) -> str | None:
        """Return the mark of the reply's answer, unless what follows takes it back.

        That is what the reply claims to be its answer; else an answer that opens it; else what `unclaimed_answer`
        finds.
        """
        sentences = _sentences(text)
        if not _naming_an_answer(sentences) or max(map(len, sentences)) > _LONGEST_SENTENCE:
            return None
        if claims := self._claims(sentences):
            place = claims[-1]
            mark = _only(self._claimed_answer(sentences[n]) for n in claims)
        elif cues.BARE.fullmatch(sentences[0]):
            place, mark = 0, self.answer_in(sentences[0])
        else:
            place, mark = self.unclaimed_answer(sentences)
        return None if mark is None or self._is_undone(mark, sentences[place + 1 :]) else mark

    @abstractmethod
    def unclaimed_answer(self, sentences: list[str]) -> Stated:
        """Find the answer of a reply that calls nothing its answer."""

    @abstractmethod
    def pick(self, clause: str, is_claimed: bool) -> str | None:
        """Return the answer of a sentence that has no hedge, and has lost its asides."""

    @abstractmethod
    def is_second_answer(self, sentence: str, mark: str) -> bool:
        """Whether a sentence after the answer offers another."""

    @abstractmethod
    def ends_on_another(self, last: str, mark: str) -> bool:
        """Whether the reply's last sentence comes to another conclusion."""

    def is_claim(self, sentence: str, more_follow: bool) -> bool:
        """Whether a sentence announces the answer. `more_follow` says that a later one names a possible answer."""
        return bool(cues.CLAIM.search(sentence))

    def undenied(self, sentence: str) -> list[str]:
        """Return the marks in a sentence, apart from those that it denies, as in "not 18"."""
        return [
            found[0]
            for found in cues.ANSWER.finditer(sentence)
            if not cues.DENIED_BEFORE.search(sentence, max(0, found.start() - _DENIAL_REACH), found.start())
            and not cues.DENIED_AFTER.match(sentence, found.end())
        ]

    def has_rival(self, sentence: str, mark: str) -> bool:
        """Whether a sentence names another answer than this one, without denying it."""
        return bool(set(self.undenied(sentence)) - {mark})

    def answer_in(self, sentence: str, *, is_claimed: bool = False) -> str | None:
        """Return the one answer that a sentence gives, or None if it hedges."""
        if cues.HEDGE.search(sentence) or (re.search(r"\bor\b", sentence) and len(set(self.undenied(sentence))) > 1):
            return None
        core = cues.ASIDE.sub("", sentence)
        return self.pick(core if self.undenied(core) or cues.CONCESSION.search(sentence) else sentence, is_claimed)

    def _claims(self, sentences: list[str]) -> list[int]:
        """Return the places of the sentences that claim an answer, which must agree.

        A final answer overrules those before it.
        """
        last_named = _naming_an_answer(sentences)[-1]
        claims = [n for n, sentence in enumerate(sentences) if self.is_claim(sentence, n < last_named)]
        if final := [n for n in claims if cues.FINAL.search(sentences[n])]:
            return [n for n in claims if n >= final[0]]
        if claims and cues.BARE.fullmatch(sentences[0]):
            goes_through_choices = claims[0] > 1 and re.match(rf"\W*{MARK}", sentences[1])
            return claims if goes_through_choices else [0, *claims]
        return claims

    def _claimed_answer(self, sentence: str) -> str | None:
        """Return the answer that follows a claim, unless the claim is hearsay, hedged or denied."""
        start, end = claim.span() if (claim := cues.CLAIM.search(sentence)) else (0, 0)
        lead = sentence[max(0, start - _CLAIM_LEAD) : start]
        if any(cue.search(lead) for cue in (cues.HEARSAY, cues.HEDGE, cues.DENIED_BEFORE)):
            return None
        return self.answer_in(re.sub(f"{BOX} ?", "", sentence[end:]), is_claimed=True)

    def _is_undone(self, mark: str, later: list[str]) -> bool:
        """Whether the later sentences retract the answer, doubt it or give another.

        An explanation may name other answers and call them wrong.
        """
        is_explaining = False
        for sentence in later:
            is_explaining |= bool(cues.EXPLAINS.search(sentence))
            for subject in cues.RETRACTION.findall(sentence.replace("n't", " not")):
                if subject == mark or (subject.isalpha() and not is_explaining):
                    return True
            if cues.HEDGE.search(sentence) and self.has_rival(sentence, mark):
                return True
            if not is_explaining and (cues.DOUBT.search(sentence) or self.is_second_answer(sentence, mark)):
                return True
        if not later:
            return False
        return self.ends_on_another(later[-1], mark) or bool(cues.UNFINISHED.match(later[-1]))


@dataclass
class _NumberReading(_Reading):
    """Reads a reply whose answer is a number. That may follow its working, which is full of other numbers."""

    stressed: set[str | None]  # The mark of the last number in bold.
    from_the_question: set[str | None]  # The marks of the question's own numbers.

    def undenied(self, sentence: str) -> list[str]:
        return super().undenied(cues.NO_RESULT.sub("…", sentence))

    def is_claim(self, sentence: str, more_follow: bool) -> bool:
        claim = cues.CLAIM.search(sentence)
        if claim and more_follow:  # "Answer:" may head the working.
            return bool(re.match(rf"\W*(?:none\b|unknown|(?:\w+ ){{0,2}}{MARK}[^=]*$)", sentence[claim.end() :]))
        return bool(claim)

    def unclaimed_answer(self, sentences: list[str]) -> Stated:
        """Take the reply's last number, unless it stresses another, or began with another and then explained that."""
        named = [n for n in _naming_an_answer(sentences) if not cues.REMARK.match(sentences[n])] or _naming_an_answer(
            sentences
        )
        first, last = named[0], named[-1]
        mark = self.answer_in(sentences[last])
        if not cues.CONCLUDES.match(sentences[last]):
            is_explaining = any(map(cues.EXPLAINS.search, sentences[first + 1 : last + 1]))
            if not self.stressed <= {mark} or (is_explaining and mark != self.answer_in(sentences[first])):
                return last, None
        if last > 0:
            before = sentences[last - 1]
            is_alike = cues.ANSWER.sub("", before).strip(".;") == cues.ANSWER.sub("", sentences[last]).strip(".;")
            is_open = cues.HEDGE.search(before) or (is_alike and "=" not in before)  # "It is 17. It is 18."
            if cues.DOUBT.search(before) or (is_open and mark and self.has_rival(before, mark)):
                return last, None
        return last, mark

    def pick(self, clause: str, is_claimed: bool) -> str | None:
        """Of several numbers, take the one that is led up to, else the one in bold, else the only new one."""
        clause = cues.NO_RESULT.sub("…", clause)
        if any(first != second for first, second in cues.LISTED.findall(clause)):
            return None
        clause = clause[max(0, clause.rfind("=")) :]
        if is_claimed:
            clause = f":{clause}"  # A claim leads up to a result, as a colon does.
        undenied = self.undenied(clause)
        if len(set(undenied)) < 2:
            return _only(undenied)
        results = [found for found in cues.RESULT.finditer(clause) if found[1] in undenied]
        if results:
            found = results[0] if is_claimed else results[-1]
            after = self.undenied(cues.CIRCUMSTANCE.sub("", clause[found.end() :]))
            if set(after) <= self.from_the_question | {found[1]} and self.stressed <= {found[1]}:
                return found[1]
        if self.stressed or results:
            return _only(self.stressed.intersection(undenied))
        rest = self.undenied(cues.CIRCUMSTANCE.sub("", clause))
        return rest[-1] if rest and set(rest) - self.from_the_question == {rest[-1]} else None

    def is_second_answer(self, sentence: str, mark: str) -> bool:
        is_offered = cues.BARE.fullmatch(sentence) or cues.ALSO.search(sentence) or cues.BUT.search(sentence)
        return bool(is_offered) and self.has_rival(sentence, mark)

    def ends_on_another(self, last: str, mark: str) -> bool:
        is_an_end = cues.CONCLUDES.match(last) or (cues.ENDS_A_SUM.search(last) and not cues.REMARK.match(last))
        return bool(is_an_end and self.undenied(last)) and self.answer_in(last) != mark


class _ChoiceReading(_Reading):
    """Reads a reply whose answer is one of some choices, so that every rival answer is known."""

    def unclaimed_answer(self, sentences: list[str]) -> Stated:
        """Take the reply's conclusion, else the only answer that it names."""
        *earlier, last = sentences
        if self.concludes(earlier, last):
            place, others = len(earlier), []
        else:
            place, *others = [n for n in _naming_an_answer(sentences) if self.undenied(sentences[n])] or [0]
        if place > 0 and (cues.HEDGE.search(sentences[place - 1]) or _could_be_a_rival(sentences[place - 1])):
            return place, None
        return place, _only(
            [self.answer_in(sentences[place]), *(m for n in others for m in self.undenied(sentences[n]))]
        )

    def concludes(self, earlier: list[str], last: str) -> bool:
        """Whether the last sentence is a conclusion.

        A choice alone is one, after working that is no list of choices.
        """
        is_listing = any(cues.LABELS.match(each) or cues.HEDGE.search(each) for each in earlier)
        return bool(cues.CONCLUDES.match(last) or (cues.BARE.fullmatch(last) and not is_listing))

    def answer_in(self, sentence: str, *, is_claimed: bool = False) -> str | None:
        return None if cues.OR_ANOTHER.search(sentence) else super().answer_in(sentence, is_claimed=is_claimed)

    def pick(self, clause: str, is_claimed: bool) -> str | None:
        main = clause if is_claimed else cues.BUT.split(clause)[-1]
        return _only(self.undenied(main)) if self.gives_an_answer(main) else None

    def gives_an_answer(self, clause: str) -> bool:
        """Whether a clause offers an answer, as "it is B" does, and does not just mention one, as "vitamin B" does."""
        return bool(cues.CHOSEN.search(clause.rstrip()))

    def is_second_answer(self, sentence: str, mark: str) -> bool:
        is_contrasted = cues.BUT.search(sentence) and self.gives_an_answer(sentence)
        is_offered = is_contrasted or cues.BARE.fullmatch(sentence) or cues.ALSO.search(sentence)
        return bool(is_offered) and self.has_rival(sentence, mark)

    def ends_on_another(self, last: str, mark: str) -> bool:
        return bool(cues.CONCLUDES.match(last) and self.undenied(last)) and self.answer_in(last) != mark


class _TextReading(_ChoiceReading):
    """Reads a reply whose answer is free text. The rivals are not known, so a list of them is told by its shape."""

    def answer(self, text: str) -> str | None:
        words = re.findall(r"[^\W\d]+", text)
        is_alike = all(word.istitle() for word in words) or all(word.islower() for word in words)
        is_a_row = len(words) > 2 and is_alike and not re.search(r"[,:.]\s", text)  # "Paris Lyon Nice Lille"
        return None if is_a_row and not cues.JOINING.search(text.lower()) else super().answer(text)

    def concludes(self, earlier: list[str], last: str) -> bool:
        return bool(cues.CONCLUDES.match(last))

    def gives_an_answer(self, clause: str) -> bool:
        return not any(
            all(map(_could_be_a_rival, found.groups())) for cue in cues.BESIDE for found in cue.finditer(clause)
        )

    def is_second_answer(self, sentence: str, mark: str) -> bool:
        return _could_be_a_rival(sentence) or super().is_second_answer(sentence, mark)

    def ends_on_another(self, last: str, mark: str) -> bool:
        return bool(cues.CONCLUDES.match(last)) and self.answer_in(last) != mark


def _could_be_a_rival(phrase: str) -> bool:
    """Whether it could be a rival answer: a few words that are no clause and no heading."""
    if re.search(rf"{MARK}|: ?$|!", phrase) or cues.NEGATION.search(phrase) or cues.JOINING.search(phrase):
        return False
    return 0 < len(re.findall(r"\w+", phrase)) <= 3
