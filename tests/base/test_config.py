import pytest

from qualify import UsageError
from qualify.base.config import read_text

WESTERN = ["Où est le café?\n", "10²", "×÷±§¶°,¼½¾", "| done | “x” – £5 |\n", "# coding: cp1252\né"]  # noqa: RUF001


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_text_is_the_same_however_it_was_saved(tmp_path, encoding):
    for text in WESTERN:
        (tmp_path / "file").write_text(text, encoding, newline="\r\n")
        assert read_text(tmp_path / "file") == text


@pytest.mark.parametrize("text", ["", "\u2705\u0435| ", "日本語 😀", "1+AGE-,~{x~}", "\x1b[31m\x07"])
def test_utf8_is_never_taken_for_anything_else(tmp_path, text):
    (tmp_path / "file").write_text(text, "utf-8")
    assert read_text(tmp_path / "file") == text


def test_what_is_not_text_is_refused(tmp_path):
    (tmp_path / "file").write_bytes(bytes(range(256)))
    with pytest.raises(UsageError, match="is not text"):
        read_text(tmp_path / "file")
