"""The English that tells what a reply means by an answer that it names. Each pattern is under examples of it.

They are matched against plain text in small letters, in which `@` stands for any possible answer.
"""

import re

from qualify.workloads.benchmark.markup import BOX, MARK, MATHS


def _cue(*ways: str) -> re.Pattern[str]:
    """Compile a pattern that matches any of these, with `@` for a possible answer."""
    return re.compile("|".join(ways).replace("@", MARK))


_PUNCTUATION = rf"[^\w{MARK[1:-1]}]"
_NOT = r"(?:\b(?:not|never|cannot|neither|nor|none of)\b|n't\b)"
_WRONG = r"(?:wrong|incorrect|an? (?:\w+ )?mistake|trap|distractor|not (?:right|correct|the (?:\w+ )?answer))\b"

# Giving an answer.

ANSWER = _cue("@")
# "The answer is", "Correct option:", "I'd pick", "B is right".
CLAIM = _cue(
    BOX,
    r"(?<!find the )(?<!get the )(?<!each )\b(?:answer|(?:correct|right|best) (?:option|choice|one))"
    r"(?: to [^,:.]{1,60}?)?(?: ?[:=]| (?:is|(?:would|must|should|will) be)\b:?| ?$)(?! ?(?:as follows|below))",
    r"\bi(?: would|'d| will|'ll)? (?:choose|pick|select|go with)\b",
    r"(?=@\)? is (?:the )?(?:correct|right|best|answer)\b)",
)
FINAL = _cue("final answer", BOX)
# A whole sentence: "18 dollars", "Option (B)", "B) Paris", "It is Paris".
BARE = _cue(
    rf"{_PUNCTUATION}*(?:(?:option|choice|it is|it's) {_PUNCTUATION}*)?@(?:[ ).:(-]{{1,3}}@)?"
    rf"(?: (?!is\b)[a-z]+)?{_PUNCTUATION}*"
)
# At the start of a sentence: "(B)", "B.", "B:".
LABELS = _cue(r"^[ (]*@(?:[).:]|$)")
CONCLUDES = _cue(r"^(?:therefore|thus|hence|so|in total|in conclusion)\b")

# Not giving one.

# Before a claim: "Some say the answer is", "A or the answer is".
HEARSAY = _cue(r"\b(?:some|many|you|common|wrong|incorrect|tempting|draft|first answer)\b[^,]*$", r"@.* or\b")
# It puts an answer in doubt from any sentence near it: "I'm not sure", "Or Lyon", "It could be".
DOUBT = _cue(
    r"^(?:or|maybe|perhaps|possibly|alternatively)\b",
    r"\b(?:unsure|not (?:sure|certain)|(?:don't|do not) know|(?:it|answer) (?:could|might|may|depends))\b",
    r"\b(?:can't|cannot|can not|unable to|impossible to) (?:be )?(?:determine|say|tell|know|answer|decide)",
)
# It does so only in a sentence that names an answer: "It might be 18", "Is it 18?".
HEDGE = _cue(
    DOUBT.pattern,
    r"\b(?:maybe|perhaps|possibly|either|alternatively|otherwise|unclear|depend(?:s|ing)|one of(?: these|:))",
    r"\b(?:could|might|may) (?:also|be)\b|\bcan (?:also )?be @|\?$",
)
# "not 18", "I don't think it is 18", "rather than 18".
DENIED_BEFORE = _cue(
    rf"{_NOT}(?:(?!\b(?:is|are|was|were|but|so|because)\b)[^,;:=])*$",
    rf"(?:{_NOT} (?:think|believe|say|true)|\bdoubt)\b[^,;]*$",
    r"\b(?:than|instead of|except|unlike|anything but|rule out|near|used to be|(?:north|south|east|west) of"
    r"|(?:wrong|incorrect) \w+ (?:is|are))(?: the| an?| option)? \(?$",
)
# "A and B are not", "B is clearly wrong", "B: no".
DENIED_AFTER = _cue(
    r"(?:[ ,()]|and|@){0,20}(?:(?:is|are|was|were|would|can|could|does)(?: ?not|n't|'t| never| no longer)\b"
    rf"|(?:(?:is|are|was|would be|[-:\u2013\u2014]) )?(?:\w+ly |also |the )?(?:{_WRONG}|false\b|no\W*$|[❌✗]))"
)
NEGATION = _cue(_NOT)
# "(9 eggs at $2)", "because she sells 9". Not "(or 19)", which is a second answer.
ASIDE = _cue(
    r"\((?!\W{0,4}(?:also |or )?@\))[^()]*\)",
    r"(?<!and )(?<!but )(?<!then )(?<!so )"
    r"\b(?:because|since|as(?! of| well)(?<!well as)|after(?! which| that)"
    r"|given|while|whereas|although|when|if)\b[^,]*",
)
CONCESSION = _cue(r"\b(?:if|while|although|whereas)\b")

# After giving one.

# "Wait,", "Actually", "Let me redo that".
CORRECTION = _cue(
    r"(?:^|[.,;!?\n(\u2013\u2014-]) ?(?:(?:but|oh|no|hmm),? )?"
    r"(?:(?:wait|sorry|oops|no|correction|edit|update)(?=[,.:!])|actually\b|on second thought|scratch that"
    r"|i mean\b|or rather|let me (?:redo|recalculate|recompute|reconsider|correct|try again))"
)
# "That is wrong", "18 was a mistake". The group is what is called so.
RETRACTION = _cue(rf"(@|\b(?:that|this|which|it))\)?(?:'s| is| was) {_WRONG}")
# Beside a rival, each offers it: "C works too".
ALSO = _cue(r"^and\b|\b(?:instead|also|too|as well|else|or|better)\b")
BUT = _cue(r"(?<!anything )\b(?:but|however)\b")
EXPLAINS = _cue(r"\b(?:explanation|reasoning|why|other (?:options|choices))\b")
UNFINISHED = _cue(r"^(?:next|then|now),? (?:we|i|let)\b")

# Numbers.

_TERM = r"(?:@|\b[a-z]\b)%?\)?"
# "9 * 2", "x + 18", "√18", "at least 18", "18 or more", "between 17 and 18".
NO_RESULT = _cue(
    rf"{_TERM}(?: ?(?:[-+*/^\u00d7\u00f7\u2013]|\b(?:x|plus|minus|times|divided by)\b) ?\(?{_TERM})+",
    rf"(?:[{MATHS}√π±<>≤≥][=/]?|\w\(|\b(?:half of|twice|double|at least|at most|over|under|above|below)"
    r"|(?:^|is |be )up to) ?\(?@",
    rf"@(?:[.,/]? ?[{MATHS}π√]| ?[\^_+]| squared| cubed|(?: \w+)? below\b| or (?:more|less|fewer|so)\b| \w+ than @)",
    r"\bbetween @ and @",
)
# "17, 18", "17 to 18", "x = 17 and x = 18".
LISTED = _cue(r"(@)%?(?: |(?: [a-z]+)?(?:,|,? and|,? to| ?[|&]) ?(?:[a-z] ?= ?)?)(?=(@))")
# "makes about 18".
RESULT = _cue(
    r"(?:[=:]|\b(?:is|are|was|be|it's|that's|equals?|makes?|making|gives?|giving|leaves|leaving|ha[sd]|have|gets?"
    r"|earns?|needs?|costs?|takes?|pays?|total(?: of)?|so|round\w*(?: up| down)? to))"
    r" ?(?:about |approximately |exactly |only )?(@)"
)
# After a result: "from 9", "over the two months".
CIRCUMSTANCE = _cue(r"\bfrom (?:\w+ ){0,2}@", r"\b(?:in|over|with) (?:the |all )?@ (?=[a-z])")
# "... = 18 dollars."
ENDS_A_SUM = _cue(r"= ?@(?: \w+)?\W*$")
# "Check: 18 / 2 = 9", "Confidence: 95%".
REMARK = _cue(
    r"^\W*(?:note|confidence|(?:double-|to |let's |we can )?(?:check|verif)|(?:this|that)(?: is|'s) (?:bec|from))"
)

# Choices and other text.

# "It is B", "B is the largest", "which matches option B". Not "vitamin B", nor "B holds the DNA".
CHOSEN = _cue(
    r"(?:^|[:=,]|\b(?:is|are|be|it's|but|so|think|say|matches|corresponds to))\W*?"
    r"(?:(?:option|choice|letter|the|an?) \W*?){0,2}@(?: ?(?:[^\w\s]|$)| (?:is|are|was) (?:the|correct|right|best)\b)"
)
# "Paris or Lyon", where Lyon is not known to be an answer.
OR_ANOTHER = _cue(r"@\)?(?: \w+)?,? \(?or\b(?! \(?@)", r"\w,? or (?:\w+ ){0,2}@")
_JOINT, _ITEM, _END = r"(?:,? and |,? or | ?[/|&] ?| vs\.? )", r"((?:\w+ ){0,2}\w+)", r"(?: ?[^\w\s]|$)"
# "Lyon and Paris", "Paris, Lyon, Nice". Not "Paris, France", nor "Poe, a poet and critic". Each group may be a rival.
BESIDE = [
    _cue(rf"\b(\w+){_JOINT}(?:the )?@"),
    _cue(rf"\b(\w+), @{_END}"),
    _cue(rf"@{_JOINT}{_ITEM}{_END}"),
    _cue(rf"(?:(?:(?<=the )|(?<=\ba ))@, |@, (?!an? |the )){_ITEM}(?:{_JOINT}|, ){_ITEM}{_END}"),
]
# Words that a clause or a greeting has, and a rival answer has not.
JOINING = _cue(
    r"\b(?:is|are|was|were|it|its|in|on|at|by|to|for|with|which|who|that|has|have|i|he|she|they"
    r"|yes|well|sure|certainly|course)\b"
)
