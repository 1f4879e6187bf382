import gzip
import json
import zipfile
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from qualify import UsageError
from qualify.workloads.benchmark import tables
from qualify.workloads.benchmark.columns import Layout
from qualify.workloads.benchmark.grading import grade, grader_for
from qualify.workloads.benchmark.items import Item, read_items

COLOURS = ["red", "green", "blue", "pink"]
ASKED = "Sky?\n\nA. red\nB. green\nC. blue\nD. pink\n\nAnswer with the letter of one choice."


def read(content, saved_as="utf-8", warn=print, **layout):
    """Text as it is, a list as JSONL, and an object as one document."""
    if isinstance(content, list):
        content = "\n".join(map(json.dumps, content))
    Path("items").write_text(content if isinstance(content, str) else json.dumps(content, indent=1), saved_as)
    return read_items(Path("items"), Layout(**layout), warn)


OPEN = {
    "GSM8K": [{"question": "Sum?", "answer": "9 * 2 = <<9*2=18>>18\n#### 18"}],
    "GSM8K as CSV": 'question,answer\nSum?,"9 * 2 = 18\n#### 18\n"\n',
    "MATH": [{"problem": "Sum?", "level": 1, "solution": "It is $\\boxed{18}$."}],
    "MATH-500": [{"problem": "Sum?", "solution": "Add them.", "answer": "18"}],
    "BBH": {"canary": "x", "examples": [{"input": "Sum?", "target": "18"}]},
    "Inspect": [{"id": None, "input": [{"role": "user", "content": "Sum?"}], "choices": None, "target": ["18"]}],
    "OpenAI's evals": [{"input": [{"role": "user", "content": [{"type": "text", "text": "Sum?"}]}], "ideal": 18}],
    "an array": '[\n{"prompt": "Sum?", "Expected Answer": 18}\n]',
    "by column": {"question": {"0": "Sum?"}, "answer": {"0": "18"}},
    "by id": {"1": {"question": "Sum?", "answer": "18"}},
    "qualify's, with more": "id,question,expected,answer,input,a,b\n1,Sum?,18,17,x,9,9",
}


@pytest.mark.parametrize("shape", OPEN)
def test_a_published_question_loads_as_it_is(shape):
    assert read(OPEN[shape]) == [Item("1", "Sum?", "18")]


CHOICES = {
    "MMLU": [{"question": "Sky?", "subject": "x", "choices": COLOURS, "answer": 2}],
    "MMLU's CSV": "Sky?,red,green,blue,pink,C\n",
    "MMLU-Pro": [{"question_id": 1, "question": "Sky?", "options": COLOURS, "answer": "C", "answer_index": 2}],
    "ARC": [{"question": "Sky?", "choices": {"text": COLOURS, "label": list("ABCD")}, "answerKey": "C"}],
    "ARC, numbered": [{"question": "Sky?", "choices": {"text": COLOURS, "label": list("1234")}, "answerKey": "3"}],
    "CommonsenseQA": [
        {
            "question": {"stem": "Sky?", "choices": [{"label": "ABCD"[n], "text": t} for n, t in enumerate(COLOURS)]},
            "answerKey": "C",
        }
    ],
    "HellaSwag": [{"ind": 7, "ctx_a": "S", "ctx": "Sky?", "endings": COLOURS, "label": "2"}],
    "MedQA": [{"question": "Sky?", "options": dict(zip("ABCD", COLOURS, strict=True)), "answer": "blue"}],
    "AQuA": [{"question": "Sky?", "options": ["A)red", "B)green", "C)blue", "D)pink"], "correct": "C"}],
    "Inspect": [{"input": "Sky?", "choices": COLOURS, "target": "(c)"}],
    "a column each": "Question,A,B,C,D,Answer\nSky?,red,green,blue,pink,C",
    "numbered columns": "sentence,option1,option2,option3,option4,answer\nSky?,red,green,blue,pink,3",
    "pandas": f'question,choices,answer\nSky?,"{COLOURS}",2',
    "NumPy": "question,choices,answer\nSky?,\"['red' 'green'\n 'blue' 'pink']\",2",
    "bars": "question,choices,answer\nSky?,red | green | blue | pink,C",
}


@pytest.mark.parametrize("shape", CHOICES)
def test_published_choices_are_shown_and_the_answer_is_a_letter(shape):
    layout = (
        {"index_from": 0} if shape in ("MMLU", "HellaSwag", "pandas", "NumPy") else {}
    )  # One row has no 0 to show it.
    assert [item[:3] for item in read(CHOICES[shape], **layout)] == [("1", ASKED, "C")]


def test_an_answer_is_an_index_or_a_text_as_the_whole_file_shows():
    numbers = {"question": "?", "choices": ["1", "2", "3", "4"]}
    assert [item.expected for item in read([numbers | {"answer": n} for n in (2, 0)])] == ["C", "A"]
    assert [item.expected for item in read([numbers | {"answer": n} for n in "20"])] == ["C", "A"]
    assert [item.expected for item in read([numbers | {"answer": n} for n in "24"])] == ["B", "D"]


@pytest.mark.parametrize(
    "row",
    [
        {"mc1_targets": {"choices": COLOURS, "labels": [1, 0, 0, 0]}},
        {"target_scores": {"red": 1, "green": 0, "blue": 0}},
        {"correct_answer": "red", "distractor1": "green", "distractor2": "blue"},
    ],
)
def test_choices_that_are_stored_with_the_right_one_first_are_mixed(row):
    items = read([row | {"question": f"Blood {n}?"} for n in range(12)])
    assert {dict(item.choices)[item.expected] for item in items} == {"red"}
    assert len({item.expected for item in items}) > 1


@pytest.mark.parametrize(
    "content",
    [
        [{"question": "Who?", "answer": ["Twain", "Clemens"]}],
        [{"question": "Who?", "answer": {"aliases": ["Clemens", "Twain"], "value": "Twain"}}],
        {"Data": [{"Question": "Who?", "Answer": {"Value": "Twain", "Aliases": ["Clemens"]}}], "Version": 1},
        [{"question": "Who?", "answers": {"text": ["Twain", "Clemens"], "answer_start": [1, 5]}}],
        "question,answers\nWho?,\"['Twain', 'Clemens']\"",
    ],
)
def test_each_accepted_answer_is_right(content):
    (item,) = read(content)
    assert [grade(grader_for("exact", item), [r]).correct for r in ("twain", "Clemens", "Poe")] == [True, True, False]
    assert item.content_hash != Item("1", "Who?", "Twain").content_hash


def test_a_passage_is_part_of_the_question_and_a_boolean_is_yes_or_no():
    rows, warnings = [{"question": "Wet?", "passage": "It rains.", "answer": True}], []
    assert read(rows, warn=warnings.append) == [Item("1", "It rains.\n\nWet?", "true", ("yes",))]
    assert ("--context" in warnings[0], read(rows, context="")[0].question) == (True, "Wet?")


@pytest.mark.parametrize(
    "content",
    [
        {
            "data": [
                {"paragraphs": [{"context": "Bo won.", "qas": [{"question": "Who?", "answers": [{"text": "Bo"}]}]}]}
            ]
        },
        {"task_prefix": "Bo won.", "examples": [{"input": "Who?", "target": ["Bo"]}]},
    ],
    ids=["SQuAD", "BIG-bench"],
)
def test_text_that_several_questions_share_is_put_before_each(content):
    assert read(content) == [Item("1", "Bo won.\n\nWho?", "Bo")]


def test_flags_name_the_columns():
    text = "Title\nNr;Frage;Lösung;answer\nx7;Summe?;18;17"
    assert read(text, question="frage", expected="Lösung", id="Nr") == [Item("x7", "Summe?", "18")]


@pytest.mark.parametrize(
    ("content", "layout", "named"),
    [
        ("question,answer,target\nq,a,b", {}, "both answer and target.*--expected"),
        ([{"input": "a", "prompt": "b", "target": "c"}], {}, "both input and prompt.*--question"),
        ("Frage,Antwort\nq,a", {}, "--question COLUMN and --expected COLUMN.*frage, antwort"),
        ("question,answer\nq,a", {"expected": "anser"}, "--expected.*did you mean answer"),
        ("question,answer,answer\nq,a,b", {}, "twice"),
        ([{"question": "q", "choices": COLOURS, "answer": 5}], {}, "index from 0 to 3"),
        ([{"question": "q", "choices": COLOURS, "answer": n} for n in (0, 4)], {}, "line 2.*index from 0 to 3"),
        ([{"question": "q", "choices": COLOURS, "answer": 0}], {"index_from": 1}, "index from 1 to 4"),
        ([{"question": "q", "choices": list("2345"), "answer": 4}], {}, "text or its index.*--index-from"),
        ([{"question": "q", "candidates": COLOURS, "answer": 4}], {}, "--choices candidates"),
        ("question,answer\nq,a", {"index_from": 2}, "--index-from must be 0 or 1"),
        ("question,answer\nq,a", {"encoding": "klingon"}, "--encoding klingon"),
        ([{"question": "q", "choices": COLOURS, "answer": -1}], {}, "index from 0 to 3"),
        ([{"question": "q", "choices": COLOURS, "answer": "E"}], {}, "not a choice's letter"),
        ([{"question": "q", "choices": list("123"), "answer": "1"}], {}, "give its letter"),
        ([{"question": "q", "choices": "red", "answer": "red"}], {}, "--choices"),
        ([{"question": "q", "candidates": COLOURS, "answer": 1}], {}, "--choices candidates"),
        ([{"question": "q", "answer": []}], {}, "answer is missing"),
        ([{"question": "q", "answer": "Add.\n####"}], {}, "answer is missing"),
        ([{"input": [{"role": "user", "content": [{"type": "image"}]}], "target": "a"}], {}, "not text"),
        ({"train": [{"input": "q", "target": "a"}], "test": [{"input": "q", "target": "a"}]}, {}, "several lists"),
        ("question;answer\nq;12,500", {}, "line 2: 12,500 may be 12500 or 12.5; --decimal"),
    ],
)
def test_what_is_ambiguous_or_unusable_is_refused_with_the_way_out(content, layout, named):
    with pytest.raises(UsageError, match=named):
        read(content, **layout)


def test_a_semicolon_file_has_decimal_commas():
    items = read("question;answer\na;2,5\nb;1.234\nc;12,500\nd;1,2,3\ne;Paris, Texas")
    assert [item.expected for item in items] == ["2.5", "1234", "12.5", "1,2,3", "Paris, Texas"]
    for grader in ("exact", "number"):
        rule = grader_for(grader, items[0])
        assert [grade(rule, [reply]).correct for reply in ("2.5", "2,5", "25", "2")] == [True, True, False, False]
    assert [item.expected for item in read("question;answer\na;2.5\nb;12,500")] == ["2.5", "12,500"]
    assert read('question,answer\na,"2,5"')[0].expected == "2,5"
    assert read("question\tanswer\na\t12,500", decimal=",")[0].expected == "12.5"


def test_excels_unicode_text_and_a_long_cell_make_no_difference():
    long = "Où est le café? " * 9000 + "€"
    assert read(f"question\tanswer\r\n{long}\tà Genève\r\n", "utf-16") == [Item("1", long, "à Genève")]


def test_parquet_is_read_where_pyarrow_is_installed(monkeypatch):
    path = Path("test-00000.parquet")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(CHOICES["ARC"]), path)
    assert read_items(path) == read(CHOICES["ARC"])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(UsageError, match="damaged Parquet"):
        read_items(path)
    monkeypatch.setattr(tables, "find_spec", lambda _: None)
    with pytest.raises(UsageError, match="`parquet` extra"):
        read_items(path)


def test_a_file_of_another_kind_is_named_for_what_it_is():
    with zipfile.ZipFile("renamed.csv", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    Path("items.jsonl.gz").write_bytes(gzip.compress(b"{}"))
    for name, what in (("renamed.csv", r"Excel workbook \(.xlsx\): save its sheet as CSV"), ("items.jsonl.gz", "gzip")):
        with pytest.raises(UsageError, match=what):
            read_items(Path(name))


def test_a_file_in_qualifys_own_columns_is_asked_and_graded_as_when_first_released():
    text, warnings = "id,question,expected,context\n1,Sum?,\\boxed{2.5},It is 2.5.", []
    (item,) = read(text, warn=warnings.append)
    assert (item.question, "--context context" in warnings[0]) == ("Sum?", True)
    given = ["\\boxed{2.5}", "2.5", "2,5"]
    assert [grade(grader_for("exact", item), [reply]).correct for reply in given] == [True, True, False]
    assert read(text, context="context")[0].question == "It is 2.5.\n\nSum?"


NUMBERED = {
    "A to D": lambda numbers: "question,A,B,C,D,answer" + "".join(f"\nq,red,green,blue,pink,{n}" for n in numbers),
    "a list": lambda numbers: [{"question": "q", "choices": COLOURS, "answer": n} for n in numbers],
    "floats": lambda numbers: [{"question": "q", "choices": COLOURS, "answer": float(n)} for n in numbers],
    "option1": lambda numbers: [
        {"question": "q", "answer": n, **{f"option{place}": text for place, text in enumerate(COLOURS, 1)}}
        for n in numbers
    ],
}


@pytest.mark.parametrize("shape", NUMBERED)
def test_indexes_count_from_where_the_file_or_the_flag_says(shape):
    def letters(numbers, **layout):
        return "".join(item.expected for item in read(NUMBERED[shape](numbers), **layout))

    with pytest.raises(UsageError, match=r"from 0 or from 1.*--index-from"):
        letters([1, 2, 3])
    assert (letters([1, 2, 3], index_from=0), letters([1, 2, 3], index_from=1)) == ("BCD", "ABC")
    assert (letters([1, 0, 3]), letters([1, 4, 3])) == ("BAD", "ADC")


@pytest.mark.parametrize(
    ("encoding", "city"),
    [("windows-1251", "Москва"), ("windows-1250", "Łódź"), ("windows-1252", "Genève"), ("shift_jis", "東京")],
)
def test_an_encoding_that_the_bytes_do_not_show_is_asked_for_and_never_guessed(encoding, city):
    text = f"question,answer\nWhere?,{city}"
    with pytest.raises(UsageError, match=r"not UTF-8 or UTF-16.*--encoding"):
        read(text, encoding)
    assert read(text, encoding, encoding=encoding) == [Item("1", "Where?", city)]


def test_a_spreadsheets_own_encoding_needs_no_flag_where_it_leaves_no_doubt():
    answer = "Z\u00fcrich\u2019s caf\u00e9, \u20ac5"
    assert read(f'question,answer\nWhere?,"{answer}"', "windows-1252") == [Item("1", "Where?", answer)]


@pytest.mark.parametrize(
    "foot", [",Total,18", "TOTAL:,,18", "2,Grand total,$18.00", "Total,,", "Total,,18\nAverage,,18"]
)
def test_totals_at_the_foot_of_a_table_are_no_items(foot):
    warnings = []
    assert read(f"id,question,answer\n1,Sum?,18\n{foot}", warn=warnings.append) == [Item("1", "Sum?", "18")]
    assert len(warnings) == len(foot.splitlines())
    assert "line 3" in warnings[-1]


@pytest.mark.parametrize(
    "rows", ["Sum?,18\nTotal of 2 and 3?,5", "Sum?,18\ntotal,gesamt", "2+2,4\n3+3,6", "Total,1\nSum?,2"]
)
def test_a_question_about_a_total_is_an_item(rows):
    assert len(read(f"question,answer\n{rows}")) == 2
