"""A reply without its Markdown and LaTeX."""

import re

from qualify.workloads.benchmark.spelling import unified

# Private characters, which `plain` text has only where they were put: for a boxed answer, and for a possible one.
BOX, MARK = "\ue000", "[\U000f0000-\U0010ffff]"
_MARKUP = [
    (f"{MARK}|{BOX}", " "),
    (r"\\(?:text\w*|math[a-z]+|mbox)\{([^{}]*)\}", r"\1"),
    (r"(\d?)\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}", r"\1 \2/\3"),
    (r"\{,\}|(?<=\d)\\[,!](?=\d{3})", ","),
    (r"\\(?:times|cdot|div)\b", "\u00d7"),
    (r"\\pm\b", "±"),
    (r"\\sqrt", "√"),
    (r"\\pi\b", "π"),
    (r"\\approx\b|≈", "="),
    (r"\\neq?\b|≠|!=", " not "),
    (r"(?im)\\boxed|<answer>|^ *####(?=[^\n]{0,100}\s*+\Z)|(?<= )####", f" {BOX} "),
    (r"(?<=[\d)]) ?\* ?(?=[\d($])", " \u00d7 "),
    (r"(?m)^[ \t]*(?:[-*+•>]|#+)[ \t]+", ""),
    (r"~~([^~]+)~~", r"not \1,"),
    (r"\\[()\[\]]|</?(?:answer|b|strong)>|[*`\"“”{}\\$]|(?<!\w)_+|(?<!_)_++(?!\w)", ""),
    (r"[^\S\n]+", " "),
]


def plain(text: str) -> str:
    text = unified(text)
    for pattern, replacement in _MARKUP:
        text = re.sub(pattern, replacement, text)
    return text.strip()
