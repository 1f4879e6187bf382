"""Removing Markdown and LaTeX from a reply."""

import re

from qualify.workloads.benchmark.spelling import unified

# Private characters, which are first removed from a reply. BOX stands for a boxed answer, MATHS for a symbol that
# changes the value of a number beside it, and MARK matches any character that stands for a possible answer.
BOX, MATHS, MARK = "\ue000", "\ue001", "[\U000f0000-\U0010ffff]"
# Each pattern and its replacement, in order: LaTeX commands, boxes, Markdown, leftover symbols, and spacing.
_MARKUP = [
    (f"{MARK}|{BOX}|{MATHS}", " "),
    (r"\\(?:text\w*|math[a-z]+|mbox)\{([^{}]*)\}", r"\1"),
    (r"(?<=\w)(?=\\[dt]?frac)", " "),
    (r"\\[dt]?frac(?:\{([^{}]*)\}| ?(\d))(?:\{([^{}]*)\}|(\d))", r"\1\2/\3\4"),
    (r"\{,\}|(?<=\d),?\\[,!](?=\d{3})", ","),
    (r"\^\{?\\circ\b", "°"),
    (r"\\(?:times|cdot|div)\b", "\u00d7"),
    (r"\\pm\b", "±"),
    (r"\\sqrt", "√"),
    (r"\\pi\b", "π"),
    (r"\\(?:[lg]eq?|log|ln|sin|cos|tan|infty|overline|binom)(?![a-z])|(?<=\d)!(?=\})", MATHS),
    (r"\\approx\b|≈", "="),
    (r"\\neq?\b|≠|!=", " not "),
    (r"\\boxed\{(-?) ?((?:[^{}]|\{[^{}]*\})*+)\}", rf" {BOX} \1\2\n"),
    (r'(?<=["\d]), ?(?="\w+":)', "\n"),  # The next field of a JSON object.
    (r"(?im)\\boxed|<answer>|^ *####(?=[^\n]{0,100}\s*+\Z)|(?<= )####", f" {BOX} "),
    (r"(?<=[\d)]) ?\* ?(?=[\d($])", " \u00d7 "),
    (r"(?m)^[ \t]*(?:[-*+•>]|#+)[ \t]+", ""),
    (r"~~([^~]+)~~", r"not \1,"),
    (r"\\[()\[\]]|</?(?:answer|b|strong)>|[*`\"“”{}\\$]|(?<!\w)_+|(?<!_)_++(?!\w)", ""),
    ("\u2010", "-"),
    (r"[^\S\n]+", " "),
]


def without_markup(text: str) -> str:
    """Return the text as plain words and numbers, with BOX before whatever it boxed or tagged as its answer."""
    text = unified(text)
    for pattern, replacement in _MARKUP:
        text = re.sub(pattern, replacement, text)
    return text.strip()
