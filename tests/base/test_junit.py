import pytest

from qualify import UsageError
from qualify.base.junit import read_junit

CASE = '<testsuite><testcase name="café"><failure>a{}b</failure></testcase></testsuite>'


@pytest.mark.parametrize(
    ("data", "spelled"),
    [
        (CASE.format("&#27;&#65;&#60;").encode(), r"\x1bA<"),
        (CASE.format("&#x0;&#xD83D;&#xFFFF;&#x110000;").encode(), r"\x00\ud83d\uffff\U00110000"),
        (CASE.format("<![CDATA[\x1b\x00]]>").encode("utf-8-sig"), r"\x1b\x00"),
        (CASE.format("\udcff").encode(errors="surrogateescape"), r"\xff"),
        (CASE.format("\x07").encode("utf-16"), r"\x07"),
        (b'<?xml version="1.0" encoding="ISO-8859-1"?>' + CASE.format("\x08").encode("latin-1"), r"\x08"),
    ],
)
def test_what_xml_forbids_is_spelled_out(tmp_path, data, spelled):
    (tmp_path / "out.xml").write_bytes(data)
    [case] = read_junit(tmp_path / "out.xml").cases
    assert (case.id, case.outcome, case.reasons) == ("café", "failed", [f"\na{spelled}b"])


def test_a_file_that_was_cut_short_is_still_refused(tmp_path):
    (tmp_path / "out.xml").write_text('<testsuite><testcase name="&#27;"/>')
    with pytest.raises(UsageError, match="not XML"):
        read_junit(tmp_path / "out.xml")
