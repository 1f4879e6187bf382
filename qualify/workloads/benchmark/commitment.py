"""Which one answer a reply commits to, if any. Nothing here knows which answer is right, and doubt means none.

Each possible answer becomes one private character, so that the rules see only the words around it.
"""

import re
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from qualify.workloads.benchmark.markup import BOX, MARK, plain
from qualify.workloads.benchmark.spelling import Spot, numbers

# A `number` may follow its working. In `text`, unlike `choice`, the rival answers are not known.
Kind = Literal["number", "choice", "text"]

MOST_CHARACTERS, _MOST_IN_A_SENTENCE = 50_000, 2000
_M, _FIRST_MARK = MARK, 0xF0000

_CLAIM = re.compile(
    rf"{BOX}|(?<!find the )(?<!get the )\b(?:answer|(?:correct|right|best) (?:option|choice|one))"
    r"(?: to [^,:.]{1,60}?)?(?: ?[:=]| (?:is|would be|must be|should be|will be)\b:?| ?$)(?! ?(?:as follows|below))"
    rf"|\bi (?:would |'d |will |'ll )?(?:choose|pick|select|go with)\b"
    rf"|(?={_M}\)? is (?:the )?(?:correct|right|best|answer)\b)"
)
_HEARSAY = re.compile(
    r"\b(?:some|many|you|common|wrong|incorrect|tempting|draft|first answer)\b[^,]*$"
    rf"|{_M}(?:.* or\b|\)?,? (?:and )?\(?$)"
)
_HEDGE = re.compile(
    r"\b(?:maybe|perhaps|possibly|either|alternatively|otherwise|unsure|unclear|depend(?:s|ing)|not (?:sure|certain)"
    r"|(?:could|might|may|can) (?:also|be(?! \w+(?:ed|de|ght|ld|en)\b))|(?:don't|do not) know|one of(?: these|:)"
    r"|(?:can't|cannot|can not|unable to|impossible to) (?:be )?(?:determine|say|tell|know|answer|decide))|^or\b|\?$"
)
_CORRECTION = re.compile(
    r"(?:^|[.,;!?\n(\u2013\u2014-]) ?(?:(?:but|oh|no|hmm),? )?"
    r"(?:(?:wait|sorry|oops|no|correction|edit|update)(?=[,.:!])|actually\b|on second thought|scratch that"
    r"|i mean\b|or rather|let me (?:redo|recalculate|recompute|reconsider|correct|try again))"
)
_WRONG = (
    r"(?:wrong|incorrect|an? (?:\w+ )?mistake|trap|distractor|one to avoid|not (?:right|correct|the (?:\w+ )?answer))\b"
)
_UNFINISHED = re.compile(r"(?:next|then|now),? (?:we|i|let)\b")
_CONTRAST = re.compile(r"\b(?:but|however|instead|also|too|as well|else|or)\b")
_NOT = r"(?:\b(?:not|never|cannot|neither|nor|none of)\b|n't\b)"
_DENIED_BEFORE = re.compile(
    rf"(?:{_NOT}(?:(?!\b(?:is|are|was|were|but|so|because)\b)[^,;:=])*"
    rf"|(?:{_NOT} (?:think|believe|say|true)|\bdoubt)\b[^,;]*"
    r"|\b(?:than|instead of|except|unlike|anything but|rule out|near|used to be|(?:north|south|east|west) of"
    r"|(?:wrong|incorrect) \w+ (?:is|are))(?: the| an?| option)? \(?)$"
)
_DENIED_AFTER = re.compile(
    rf"(?:[ ,()]|and|{_M}){{0,20}}(?:(?:is|are|was|were|would|can|could|does)(?: ?not|n't|'t| never| no longer)\b"
    rf"|(?:(?:is|are|was|would be|[-:\u2013\u2014]) )?(?:\w+ly |also |the )?(?:{_WRONG}|false\b|no\W*$|[❌✗]))"
)
_ASIDE = re.compile(
    rf"\((?!\W{{0,4}}(?:also |or )?{_M}\))[^()]*\)|(?<!and )(?<!but )(?<!then )(?<!so )"
    r"\b(?:because|since|as(?! of| well)(?<!well as)|after(?! which| that)|given|while|whereas|although|when|if)\b[^,]*"
)
_REMARK = re.compile(
    r"\W*(?:note|confidence|(?:double-|to |let's |we can )?(?:check|verif)|(?:this|that)(?: is|'s) (?:bec|from))"
)
_EXPLAINS = re.compile(r"\b(?:explanation|reasoning|why|other (?:options|choices))\b")
_CONCLUDES = re.compile(r"(?:therefore|thus|hence|so|in total|in conclusion)\b")
_BARE = re.compile(rf"\W*?(?:(?:option|choice|it is|it's) \W*?)?{_M}(?: (?!is\b)[a-z]+)?\W*")

# A choice is given only where it ends a clause such as "it is B", or begins one such as "B is the largest".
_CHOSEN = re.compile(
    rf"(?:^|[:=,]|\b(?:is|are|be|it's|but|so|think|say))\W*?(?:(?:option|choice|letter|the|an?) \W*?){{0,2}}{_M}"
    rf"(?: ?(?:[^\w\s]|$)| (?:is|are|was) (?:the|correct|right|best)\b)"
)

_OPERATOR = r"(?:[-+*/^\u00d7\u00f7\u2013]|\b(?:x|plus|minus|times|divided by)\b)"
_TERM = rf"(?:{_M}|\b[a-z]\b)"
_NO_RESULT = re.compile(  # A part of a sum, or a bound.
    rf"{_TERM}%?\)?(?: ?{_OPERATOR} ?\(?{_TERM}%?\)?)+"
    rf"|(?:[√±<>≤≥]=?|\w\(|\b(?:half of|twice|double|at least|at most|(?<!ed )(?<!round )up to"
    rf"|over|under|above|below)) ?\(?{_M}"
    rf"|{_M}(?: ?[π√^_+]| squared| cubed|(?: \w+)? below\b| or (?:more|less|fewer|so)\b| \w+ than {_M})"
    rf"|\bbetween {_M} and {_M}"
)
_LISTED = re.compile(rf"({_M})%?(?: |(?: [a-z]+)?(?:,|,? and|,? to| ?[|&]) ?(?:[a-z] ?= ?)?)(?=({_M}))")
_RESULT = re.compile(
    r"(?:[=:]|\b(?:is|are|was|be|it's|that's|equals?|makes?|making|gives?|giving|leaves|leaving|ha[sd]|have|gets?"
    r"|earns?|needs?|costs?|pays?|total(?: of)?|so|round\w*(?: up| down)? to))"
    rf" ?(?:about |approximately |exactly |only )?({_M})"
)
_JOINING = re.compile(
    r"\b(?:is|are|was|were|it|its|in|on|at|by|to|for|with|which|who|that|has|have|i|he|she|they|yes|well|sure|course)\b"
)


def committed(reply: str, question: str, kind: Kind, find: Callable[[str], Iterable[Spot]]) -> str | None:
    """None for a reply that hedges, lists answers, takes its answer back or gives none."""
    if len(reply) > MOST_CHARACTERS:
        return None
    text = plain(reply)
    if len(asked := plain(question)) > 12:  # A shorter one, such as 2 + 2, may be a part of the working.
        text = text.replace(asked, "")
    if len(re.findall(steps := r"(?m)^\d\d?[.)] (?=\S)", text)) > 1:
        text = re.sub(steps, "", text)
    marks: dict[str, str] = {}
    parts, end = [], 0
    for found in find(text):
        parts += [text[end : found.start], marks.setdefault(found.value, chr(_FIRST_MARK + len(marks)))]
        end = found.end
    bold = re.findall(r"\*\*([^*\w]*\d[^*:]{0,20})\*\*(?!:)", reply)[-1:]
    stressed = {marks.get(found.value) for span in bold for found in find(plain(span))}
    reading = _Reading(kind, stressed, {marks.get(found.value) for found in numbers(asked)})
    mark = reading.answer("".join([*parts, text[end:]]))
    return next((value for value, each in marks.items() if each == mark), None)


def _only(marks: Iterable[str | None]) -> str | None:
    distinct = set(marks)
    return distinct.pop() if len(distinct) == 1 else None


class _Reading(NamedTuple):
    kind: Kind
    stressed: set[str | None]  # The last number in bold.
    given: set[str | None]  # The question's own numbers.

    def answer(self, text: str) -> str | None:
        if self.kind == "text" and _lists_words(text):
            return None
        text = _CORRECTION.split(text.lower())[-1]
        text = re.sub(rf"(answer(?: is)? ?:?|{BOX}) ?\n\s*", r"\1 ", text)
        text = re.sub(r"answer (?=[^\w\s:=])", "answer: ", text)
        sentences = [each.strip() for each in re.split(r"(?<=[.!?;]) |\n", text) if re.search(rf"\w|{_M}", each)]
        if not re.search(_M, text) or max(map(len, sentences)) > _MOST_IN_A_SENTENCE:
            return None
        place, mark = self._stated(sentences)
        return None if mark is None or self._is_undone(mark, sentences[place + 1 :]) else mark

    def _stated(self, sentences: list[str]) -> tuple[int, str | None]:
        """The answer and its sentence: the one that is called so, else one that opens the reply, else the gist."""
        named = [n for n, sentence in enumerate(sentences) if re.search(_M, sentence)]
        opens = _BARE.fullmatch(sentences[0])
        if claims := [n for n, sentence in enumerate(sentences) if self._claims(sentence, n < named[-1])]:
            if final := [n for n in claims if re.search(f"final answer|{BOX}", sentences[n])]:
                claims = [n for n in claims if n >= final[0]]
            elif opens and (claims[0] < 2 or not re.match(rf"\W*{_M}", sentences[1])):  # Else it lists choices.
                claims.insert(0, 0)
            return claims[-1], _only(self._claimed(sentences[n]) for n in claims)
        if opens:
            return 0, self._meant(sentences[0])
        if self.kind == "number":
            *before, place = [n for n in named if not _REMARK.match(sentences[n])] or named
            mark = self._meant(sentences[place])
            for earlier in (sentences[n] for n in before[-1:]):
                is_alike = re.sub(_M, "", earlier).strip(".;") == re.sub(_M, "", sentences[place]).strip(".;")
                if (_HEDGE.search(earlier) or (is_alike and "=" not in earlier)) and self._live(earlier) != [mark]:
                    return place, None
            is_afterthought = any(_EXPLAINS.search(each) for each in sentences[named[0] + 1 : place + 1])
            return place, mark if self.stressed <= {mark} and not is_afterthought else None
        if _CONCLUDES.match(sentences[-1]):
            return len(sentences) - 1, self._meant(sentences[-1])
        place, *others = [n for n in named if self._live(sentences[n])] or named
        before_it = sentences[place - 1] if place else ""
        if _HEDGE.search(before_it) or _is_item(before_it):
            return place, None
        return place, _only([self._meant(sentences[place]), *(m for n in others for m in self._live(sentences[n]))])

    def _claims(self, sentence: str, more_follow: bool) -> bool:
        claim = _CLAIM.search(sentence)
        if claim and self.kind == "number" and more_follow:  # "Answer:" may head the working.
            return bool(re.match(rf"\W*(?:none\b|unknown|(?:\w+ ){{0,2}}{_M}[^=]*$)", sentence[claim.end() :]))
        return bool(claim)

    def _claimed(self, sentence: str) -> str | None:
        start, end = claim.span() if (claim := _CLAIM.search(sentence)) else (0, 0)
        lead = sentence[max(0, start - 100) : start]
        if _HEARSAY.search(lead) or _HEDGE.search(lead) or _DENIED_BEFORE.search(lead):
            return None
        return self._meant(re.sub(f"{BOX} ?", "", sentence[end:]), is_claimed=True)

    def _live(self, sentence: str) -> list[str]:
        """The possible answers that are not denied, nor a part of a sum."""
        sentence = _NO_RESULT.sub("…", sentence) if self.kind == "number" else sentence
        return [
            found[0]
            for found in re.finditer(_M, sentence)
            if not _DENIED_BEFORE.search(sentence, max(0, found.start() - 60), found.start())
            and not _DENIED_AFTER.match(sentence, found.end())
        ]

    def _meant(self, sentence: str, *, is_claimed: bool = False) -> str | None:
        """The one answer that a sentence gives."""
        if _HEDGE.search(sentence) or (re.search(r"\bor\b", sentence) and len(set(self._live(sentence))) > 1):
            return None
        core = _ASIDE.sub("", sentence)
        if not self._live(core) and not re.search(r"\b(?:if|while|although|whereas)\b", sentence):
            core = sentence
        if self.kind == "number":
            return self._result(_NO_RESULT.sub("…", core), is_claimed)
        core = core if is_claimed else re.split(r"(?<!anything )\b(?:but|however)\b", core)[-1]
        if re.search(rf"{_M}[^,]{{0,20}},? \(?or\b(?! \(?{_M})|\w,? or (?:\w+ ){{0,2}}{_M}", sentence):
            return None
        is_given = not _lists_phrases(core) if self.kind == "text" else _CHOSEN.search(core.rstrip())
        return _only(self._live(core)) if is_given else None

    def _result(self, sentence: str, is_claimed: bool) -> str | None:
        """Of several numbers, the one that is led up to, if only the question's own or its source come after."""
        if any(first != second for first, second in _LISTED.findall(sentence)):
            return None
        sentence = sentence[max(0, sentence.rfind("=")) :]
        live = self._live(sentence)
        if len(set(live)) < 2:
            return _only(live)
        sentence = ":" * is_claimed + sentence
        results = [found for found in _RESULT.finditer(sentence) if found[1] in live]
        for found in results[:1] if is_claimed else results[-1:]:
            after = self._live(re.sub(rf"\bfrom (?:\w+ ){{0,2}}{_M}", "", sentence[found.end() :]))
            if set(after) <= self.given | {found[1]} and self.stressed <= {found[1]}:
                return found[1]
        return _only(self.stressed.intersection(live))

    def _is_undone(self, mark: str, later: list[str]) -> bool:
        is_explaining = False
        for sentence in later:
            is_explaining |= bool(_EXPLAINS.search(sentence))
            subject = mark if is_explaining else rf"(?:{mark}|\b(?:that|this|which|it))"
            if re.search(rf"{subject}\)?(?:'s| is| was) {_WRONG}", sentence.replace("n't", " not")):
                return True
            has_rival = bool(set(self._live(sentence)) - {mark})
            if _HEDGE.search(sentence) and (
                has_rival or not (is_explaining or re.search(r"\byou\b|\bhelp\b", sentence))
            ):
                return True
            if not is_explaining and (
                (has_rival and (_BARE.fullmatch(sentence) or _CONTRAST.search(sentence)))
                or (self.kind == "text" and _is_item(sentence))
            ):
                return True
        last = later[-1] if later else ""
        ends_working = self.kind == "number" and re.search(rf"= ?{_M}(?: \w+)?\W*$", last) and not _REMARK.match(last)
        if ends_working or _CONCLUDES.match(last):
            return self._meant(last) != mark and (self.kind == "text" or bool(self._live(last)))
        return bool(_UNFINISHED.match(last))


def _is_item(phrase: str) -> bool:
    """Whether it could be a rival answer: a few words that are no clause and no heading."""
    words = re.findall(r"\w+", phrase)
    return 0 < len(words) <= 3 and not re.search(rf"{_M}|: ?$|!|{_NOT}", phrase) and not _JOINING.search(phrase)


def _lists_phrases(sentence: str) -> bool:
    """One comma after it makes no list, as in "Paris, France"."""
    joint, item = r"(?:,? and |,? or | ?[/|&] ?| vs\.? )", r"((?:\w+ ){0,2}\w+)"
    beside = [
        rf"\b(\w+){joint}(?:the )?{_M}",
        rf"\b(\w+), {_M}(?: ?[^\w\s]|$)",
        rf"{_M}{joint}{item}(?: ?[^\w\s]|$)",
        rf"{_M}, {item}(?:{joint}|, ){item}(?: ?[^\w\s]|$)",
    ]
    return any(all(map(_is_item, found.groups())) for each in beside for found in re.finditer(each, sentence))


def _lists_words(text: str) -> bool:
    """Words in a row with nothing between them, and all written alike, are no sentence."""
    words = re.findall(r"[^\W\d]+", text)
    is_alike = all(word.istitle() for word in words) or all(word.islower() for word in words)
    return len(words) > 2 and is_alike and not re.search(r"[,:.]\s", text) and not _JOINING.search(text.lower())
