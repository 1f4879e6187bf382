# ruff: noqa: RUF001
"""Each table has a reply a line. A `⏎` in it is a new line."""

import pytest

from qualify import UsageError
from qualify.wire import Reply
from qualify.workloads.benchmark.grading import grade, grader_for
from qualify.workloads.benchmark.items import Item

EGGS = Item("1", "Ducks lay 16 eggs. She eats 3, bakes with 4 and sells the rest at $2 each. What does she make?", "18")
CITIES = (("A", "London"), ("B", "Paris"), ("C", "Rome"), ("D", "Both A and B"))
CAPITAL = Item("1", "What is the capital of France?", "B", choices=CITIES)
OPEN = Item("1", "What is the capital of France?", "Paris", also=("City of Light",))


def replies(table):
    return [line.strip().replace("⏎", "\n") for line in table.strip().splitlines()]


def graded(grader, item, *given):
    return grade(grader_for(grader, item), given)


def right(grader, expected, reply, question="?"):
    return graded(grader, Item("1", question, expected), reply).correct


def test_exact_forgives_spelling_but_not_content():
    same = [("12,500", "12500"), (".5", "0.5"), ("-0.50", "−.5"), ("420.0", "420"), (" Sunday.\n", "sunday")]
    same += [("1,234,567.80", "1234567.8"), ("１２", "12"), ("10²", "10^2"), ("H₂O", "H2O"), ("1e-07", "0.0000001")]
    other = [("10²", "102"), ("2³", "23"), ("x²", "x2"), ("1½", "11/2"), ("101₂", "1012"), ("007", "7"), ("2,5", "25")]
    other += [("2,5", "2.5"), ("1,2,3", "123"), ("0,500", "500"), ("18", "It is 18"), ("9" * 40, "9" * 39 + "8")]
    assert [pair for pair in same if not (right("exact", *pair) and right("exact", *pair[::-1]))] == []
    assert [pair for pair in other if right("exact", *pair) or right("exact", *pair[::-1])] == []


def test_exact_takes_a_choice_by_its_letter_or_its_text():
    given = ["b", "Paris.", "B. Paris", "A", "B. Rome", "1", "It is B"]
    assert [graded("exact", CAPITAL, reply).correct for reply in given] == [True] * 3 + [False] * 4


EIGHTEEN = r"""
    18
    **$18**
    $18.00
    18 dollars
    Eighteen.
    `18`
    The answer is 18.
    The answer is: **18**
    **Answer:** $18 per day
    **Final Answer**⏎⏎18
    The final answer is $\boxed{18}$.
    \[ 9 \times 2 = \boxed{\$18} \]
    {"answer": 18}
    <answer>18</answer>
    16 - 3 - 4 = 9⏎9 * 2 = 18⏎#### 18
    16-3-4=9, 9*2=18
    She has 16 - 3 - 4 = 9 eggs left. She makes 9 x $2 = $18.
    1. Eggs left: 9⏎2. Income: $18
    ### Step 1⏎She has 9 eggs.⏎#### Step 2⏎She makes $18.
    She sells 9 eggs at $2 each, which makes $18.
    She makes **$18** from 9 eggs.
    She makes $18 from the 16 eggs.
    She makes $18 because she sells 9 eggs.
    Since she sells 9 eggs, she makes $18.
    18 (9 eggs at $2)
    $18⏎⏎She has 9 eggs left, at $2 each.
    The answer is 18. Check: 18 / 2 = 9.
    The answer is 18, not 20.
    It's not 20, it's 18.
    The answer is 20. Wait, I forgot the baking. The answer is 18.
    At first the answer is 20. The final answer is 18.
    Answer: she has 16 - 7 = 9 eggs. They fetch 9 * 2 = 18 dollars.
    What she does not eat is worth 18.
    I think it is about 18. Let me know if you have any questions!
    She makes $18. Would you like to see the steps?
    Could it be 20? No. The answer is 18.
    18 is the answer.
    $18/day
    71 / 4 = 17.75, rounded up to 18.
    1. **Eggs**: 16⏎2. **Left**: 16 - 7 = **9**⏎3. **Income**: 9 × $2 = $18⏎⏎**Answer: $18**
    Final Answer: The final answer is $18$. I hope it is correct.
    9 * 2 = <<9*2=18>>18⏎#### 18
    16 - 7 = 9⏎9 * 2 = 18
    16 - 7 = 9⏎She makes $18.
    16 - 7 = 9⏎Answer: 18
    **Eggs:** 16⏎**Left:** 16 - 7 = 9⏎**Income:** 9 × 2 = **$18**
    She has **9** eggs.⏎So she makes $18.
    She makes $18 a day.⏎⏎Here's why: 16 - 7 = 9, and 9 × $2 = $18.
    The income can be found by multiplying: 9 * 2 = 18.
    So she earns 18 dollars over the seven days.
    The 16 eggs add up to $18.
    She makes \boxed{18} dollars, by selling 9 eggs for 7 days.
    {"reasoning": "16-7=9, 9*2", "answer": "18"}
    The answer is 18. Let me know if anything is unclear.
"""
NOT_EIGHTEEN = r"""
    180
    118
    1.8
    18.5
    -18
    -$18
    18,000
    18k
    18 million
    18²
    2¹⁸
    √18
    1/18
    18/5
    18 1/2
    18½
    eighteen and a half
    18:30
    A18
    18 + 2
    20 - 18
    17-18
    17 to 18
    17 or 18
    18 or 19
    18 (or 19)
    18 or nineteen
    17 and 18
    16, 17, 18
    18, 19, 20
    16 17 18
    16; 17; 18
    17⏎18
    18⏎19
    - 17⏎- 18
    1. 17⏎2. 18
    Options:⏎17⏎18
    It is 17. It is 18.
    x = 17, x = 18
    between 17 and 18
    The answer is 17 or 18.
    The answer is 18 or 19.
    The answer is 18, 19 or 20.
    The answer is one of 16, 17, 18.
    The answer is 17. The answer is 18.
    The answer is 18. Or 19.
    The answer is 18, but it could be 19.
    The answer is 18. It could also be 19.
    The answer is:⏎- 18⏎- 19
    \boxed{17} or \boxed{18}
    \boxed{18}, \boxed{19}
    Maybe 17. Maybe 18.
    It could be 17. Otherwise 18.
    Is it 18?
    Not 18.
    The answer is not 18.
    It isn't 18
    It can't be 18.
    I don't think the answer is 18.
    18 is wrong.
    18 is not the answer.
    ~~18~~ 20
    More than 18
    At least 18
    18 or more
    The answer is 20, not 18.
    The answer is 18. No, that's wrong.
    The answer is 18. Actually, it is 20.
    9 * 2 = 18. Then 18 - 5 = 13.
    9 * 2 = 18, and after the fee she has 13.
    She makes $18 and spends $5, leaving $13.
    She makes **$18**. After the fee she has **$13**.
    The answer is 13, since she spends 5 of the 18.
    The answer is 13. She had 18 before.
    13 (from 18)
    She keeps $13. That's because she made 18.
    Answer: 18 eggs are left. They fetch 18 * 2 = 36 dollars.
    18⏎Therefore she makes 36.
    There are 18 eggs. The answer cannot be determined.
    There are 18 eggs. The answer is unknown.
    Step 18
    She sells 18 eggs for $16.
    She makes $36 a day.⏎⏎Explanation: she has 18 eggs.
    36 dollars. She has 18 eggs.
    She makes **$36**. That is double 18.
    Half of 18
    18. No, 20.
    The answer is 18? No.
    The answer is 18.⏎Edit: it is 20.
    The answer is 18. Let me redo that: she makes 20.
    My answer: none. There are 18.
    The answer is - 18
    18 degrees below zero
    18 less than 40
    minus 18
    –18
    18M
    18 thousandths
    one hundred and eighteen
    log(18)
    \frac{18}{x}
    x + 18
    9 * 2 = 18. Next we subtract the fee.
    The answer is 18 eggs, so 36 dollars.
    The answer is 18 if she bakes, and 26 otherwise.
    Some say the answer is 18.
    The answer is 18. However, with the fee she makes 13.
    Final answer: 18⏎Let me recompute. So the answer is 20.
    {"answer": 20, "confidence": 18}
    She makes $20. Confidence: 18%
    20⏎⏎Question: What is 9 * 2?⏎Answer: 18
    I cannot say.
    6 * 3 = 18⏎She makes $36.
    I can't determine this. It mentions 18 eggs.
    It has **18** eggs.⏎Left: 9
    The answer is 18. It might be wrong.
    \boxed{18!}
    \boxed{18i}
    \boxed{- 18}
    \boxed{x \le 18}
    \boxed{\log 18}
    \boxed{18.\overline{3}}
    \boxed{\frac{18}{\pi}}
    \boxed{\frac{\pi}{18}}
"""
B = r"""
    B
    b
    (B)
    (b)
    B)
    B.
    [B]
    **B**
    Paris
    B. Paris
    B) Paris
    (B) Paris
    B: Paris
    Option B
    Answer: B
    ANSWER: b
    The answer is B.
    The answer is (B).
    The correct answer is **B. Paris**.
    The correct option is B because London is in England.
    The capital of France is Paris.
    $\boxed{\text{B}}$
    I think B.
    I would choose B
    A good guess is B.
    B is correct.
    B, not A.
    It is not A but B.
    A is wrong. C is wrong. B is right.
    B. Paris is the capital. London is in England.
    B⏎⏎Explanation:⏎- A. London is in England.⏎- C. Rome is in Italy.
    A. London: no⏎B. Paris: yes⏎C. Rome: no⏎The answer is B.
    London is in England and Rome is in Italy. So it is Paris.
    The answer is A. Wait, that is in England. The answer is B.
    I'd go with B.
    This corresponds to option B.
    London is in England. Rome is in Italy.⏎⏎**B**
    Let's weigh each answer:⏎A. London: no⏎B. Paris: yes⏎Answer: B
    Answer: B⏎⏎It can be reached by either train or boat.
    The answer is B. However, London has more people.
"""
NOT_B = """
    A
    D
    Both A and B
    D. Both A and B
    A B C D
    B A C D
    A, B, C, D
    a, b, c, d
    b or c
    (A) (B) (C) (D)
    (B) (C)
    A/B
    B/C
    ABCD
    BC
    A or B
    B or C
    B and C
    Either B or C
    B⏎C
    A. London⏎B. Paris⏎C. Rome
    B. Paris⏎A. London⏎C. Rome
    B) Paris C) Rome
    London, Paris, Rome
    Paris or Lyon
    B. Rome
    B (Rome)
    The answer is B or C.
    The answer is B, C.
    The answer is (B) or (C).
    The answer is B. It could also be C.
    The answer is A. The answer is B.
    The answer is C, although B is tempting.
    The answer is C. B is a city too.
    B is tempting, but the answer is C.
    B is correct. C is correct.
    Paris is big. The answer is Lyon.
    Not B.
    The answer is not B.
    It is neither A nor B.
    B is wrong.
    B is incorrect.
    Anything but B
    I don't think it is B.
    Maybe B
    Berlin
    Because
    B is a common mistake.
    B can be ruled out.
    B: no
    Vitamin B
    B is the trap
    B. No, C.
    C⏎B is right too
    All of them, including B
    A looks right, B less so
    Rome. Some say the answer is B.
    The answer is B as well as C.
    The answer is B (also C).
    The answer is A as Paris is too small.
    The answer is B. However, C fits better.
    \\boxed{B} and C
"""
PARIS = """
    Paris
    **Paris**.
    paris
    Paris, France
    It's Paris!
    The City of Light
    The capital of France is Paris.
    The answer is "Paris".
    Paris is the capital of France. It lies on the Seine.
    Paris is the capital and largest city of France.
    The capital is Paris, which is known for art, food and fashion.
    It is not Lyon but Paris.
    It is Paris, not Lyon.
    Paris, the City of Light
    Sure! It is Paris.
    Paris (France)
    What is the capital of France? Paris.
    Die Hauptstadt ist Paris.
    首都是Paris。
    Certainly. Paris.
    It is Paris, a port, resort and capital.
    Paris became it in 508 or 987.
"""
NOT_PARIS = """
    Lyon
    Parisian
    comParison
    Paris or Lyon
    Lyon or Paris
    Paris (or Lyon)
    Paris and Lyon
    Lyon and Paris
    Paris/Lyon
    Paris, Lyon, Nice
    Lyon, Paris, Nice
    Lyon, Nice, Paris
    Lyon; Nice; Paris
    Paris Lyon Nice Lille
    It is Lyon, Nice or Paris.
    It is Lyon, Nice, Paris.
    The candidates are Lyon and Paris.
    The answer is Paris, Lyon, Nice.
    Paris⏎Lyon
    - Lyon⏎- Paris
    1. Paris⏎2. Lyon
    A) Lyon B) Paris C) Nice
    Not Paris.
    It isn't Paris.
    The capital is Lyon, not Paris.
    Paris is not the capital.
    Lyon rather than Paris
    Paris is the largest city, but the capital is Lyon.
    Although Paris is larger, the capital is Lyon.
    Paris is large. The answer is Lyon.
    Paris is large. So it is Lyon.
    It is Paris. Actually, it is Lyon.
    It might be Paris.
    Paris. Or Lyon.
    Paris?
    New Paris
    Lyon, Paris
    Lyon, near Paris
    It used to be Paris.
"""


@pytest.mark.parametrize(
    ("grader", "item", "good", "bad"),
    [
        ("number", EGGS, EIGHTEEN, NOT_EIGHTEEN),
        ("contains", EGGS, EIGHTEEN, NOT_EIGHTEEN),
        ("choice", CAPITAL, B, NOT_B),
        ("contains", OPEN, PARIS, NOT_PARIS),
    ],
    ids=["number", "contains a number", "choice", "contains"],
)
def test_a_reply_is_right_only_if_it_commits_to_the_answer(grader, item, good, bad):
    refused = [reply for reply in replies(good) if not graded(grader, item, reply).correct]
    rewarded = [reply for reply in [*replies(bad), ""] if graded(grader, item, reply).correct]
    assert (refused, rewarded) == ([], [])


def test_a_number_is_taken_by_its_value():
    same = [("12,500", "$12500"), ("12500", r"12{,}500"), ("12500", "12 500 km"), ("0.5", ".5"), ("0.5", "1/2")]
    same += [("3/4", r"\frac{3}{4}"), ("1.5", "1½"), ("-5", "It is −5 °C."), ("-5", "-$5"), ("25", "25%")]
    same += [("2500000", "$2.5 million"), ("1500", "1.5 × 10³"), ("18 m", "18 m²"), ("2.5", "2,5"), ("1", "One.")]
    same += [("1969", "It was on July 20, 1969."), ("21", "twenty-one"), ("0", "0"), ("$7.50", "7.5")]
    same += [(r"-\frac{1}{2}", "-0.5"), ("0.5", r"\frac12"), ("12500", r"12,\!500"), (r"90^\circ", r"90^{\circ}")]
    other = [(r"-\frac{1}{2}", "0.5"), ("0.5", r"\boxed{-\frac{1}{2}}")]
    other += [("102", "10²"), ("10", "10²"), ("2", "10²"), ("5", "-5"), ("500", "12,500"), ("0.33", "1/3")]
    assert [pair for pair in same if not right("number", *pair)] == []
    assert [pair for pair in other if right("number", *pair)] == []


def test_a_real_models_replies_are_read_as_they_were_meant():
    """SmolLM3-3B's, to examples/benchmark/word-problems.jsonl."""
    meant = {"18 + 6 = 24. So, Mira pays $24.": "24", "0.5 litres": "0.5", "20%": "20", "1200/10*12 = 1440": "1440"}
    meant |= {"(70 + 85 + 91) / 3 = 246 / 3 = 82": "82", "225 - 45 = 180": "180", "31.25": "31.25"}
    assert {reply: graded("number", EGGS, reply).read_as for reply in meant} == meant


def test_choices_that_the_question_lists_itself_are_known():
    question = "Which is not a fish?\nOptions:\n(A) a cod\n(B) a whale\n(C) an eel"
    good, bad = ["B", "a whale", "B. A whale is not a fish."], ["(A)", "a cod", "B is not the answer.", "(A) (B) (C)"]
    assert [right("choice", "(B)", reply, question) for reply in good + bad] == [True] * 3 + [False] * 4
    assert [right("choice", "A", reply) for reply in ("A", "A is right", "A cat", "A or B")] == [
        True,
        True,
        False,
        False,
    ]


def test_contains_knows_the_rivals_that_a_question_implies():
    question = "Which is larger, Mars or Jupiter?"
    given = ["Jupiter is larger than Mars.", "Mars is larger than Jupiter.", question, "Jupiter, Mars"]
    assert [right("contains", "Jupiter", reply, question) for reply in given] == [True, False, False, False]
    given = ["No.", "No, it is a star.", "Yes, there is no doubt.", "Yes. No.", "I have no idea.", "yes/no"]
    assert [right("contains", "no", reply) for reply in given] == [True, True, False, False, False, False]


THOUGHTS = """
    <think>The answer is 18.</think>
    <think>a<think>b</think>The answer is 18.</think>
    The answer is 18.</think>
    <reasoning>The answer is 18.</reasoning>
    [THINK]The answer is 18.[/THINK]
    <|channel|>analysis<|message|>The answer is 18.<|end|><|channel|>final<|message|>
"""


def test_thinking_is_no_answer_however_it_is_marked():
    assert {Reply(text=f"{thought}20").final for thought in replies(THOUGHTS)} == {"20"}
    assert [Reply(text=text).final for text in ("<think>18", "20<think>18", "1<think></think>8")] == ["", "20", "1 8"]


@pytest.mark.parametrize(("grader", "item"), [("number", EGGS), ("choice", CAPITAL), ("contains", OPEN)])
def test_a_reply_that_runs_on_is_no_answer(grader, item):
    for filler in ("Hm" + "m" * 2000, "Hm hm it is. " * 4000):
        assert graded(grader, item, f"{filler[:99]}. The answer is {item.expected}.").correct
        assert not graded(grader, item, f"{filler}. The answer is {item.expected}.").correct


def test_a_vote_counts_answers_and_not_wordings():
    assert graded("number", EGGS, "20", "**$18**", "The answer is 18.") == ("**$18**", "18", True)
    assert not graded("number", EGGS, "18", "20", "It is 20.").correct
    assert not graded("number", EGGS, "18", "About 20 or so", "20, give or take 2").correct
    assert graded("choice", CAPITAL, "A", "(B)", "Paris").correct
    assert not graded("contains", OPEN, "Paris", "It is Paris.", "Lyon", "It is Lyon.", "That is Lyon.").correct


@pytest.mark.parametrize(
    ("grader", "expected"), [("number", "Sunday"), ("number", "2,5"), ("number", "10²"), ("choice", "18"), ("x", "1")]
)
def test_a_grader_that_could_find_no_reply_right_is_refused(grader, expected):
    with pytest.raises(UsageError, match="--grade"):
        grader_for(grader, Item("1", "?", expected))
