import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from qualify.inspection.audit import run
from tests.support.running import qualify

TABLE = "| Item | Status | Evidence |\n|---|---|---|\n"


def git(*arguments):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false"]
    return subprocess.run(["git", *settings, *arguments], check=True, capture_output=True, text=True).stdout.strip()


def commit(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with open(name, "a") as file:
            file.write(f"a line of {name}\n")
    git("add", "-A", "--", ".", ":!STATUS.md")
    git("commit", "-m", "Change")
    return git("rev-parse", "HEAD")


def audit(text, name="STATUS.md"):
    Path(name).write_bytes(text.encode())
    return [(finding.line, finding.kind, finding.verdict) for finding in run([Path(name)]).findings]


def cli(*arguments):
    return qualify("audit", *arguments)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """A repository for each test to copy, and its one commit."""
    folder = tmp_path_factory.mktemp("template")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.chdir(folder)
        git("init", "-b", "main", "--template=")
        Path(".gitignore").write_text("dist/\n")
        return folder, commit("src/a.py", "src/b.py", "docs/guide.md")


@pytest.fixture(autouse=True)
def first(isolated, template, tmp_path, monkeypatch):
    folder, first_commit = template
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "repo"))
    return first_commit


@pytest.mark.parametrize(
    "text",
    [
        "| Feature | Linux | Mac | Size |\n|-|-|-|-|\n| Run | ✅ | ✅ | Fixed |\n| Stop | ✅ | ❌ | Implemented in C |",
        "`d41d8cd98f00b204e9800998ecf8427e`, then " + "a1" * 32,
        "md5 `a1b2c3d4`, `content_hash`: `a1b2c3d4e5f6`, `content_hash: a1b2c3d4e5f6`",
        "| Name | Value |\n|-|-|\n| content_hash | `a1b2c3d4` |\n\n| Name | Checksum |\n|-|-|\n| x | a1b2c3d4 |",
        "550e8400-e29b-41d4-a716-446655440000, 12345678, defaced, `deadbeef`, ed25519, #a1b2c3d4",
        "`python src/gone.py`, `git show a1b2c3d`, `--output=src/gone.py`",
        "https://example.com/?q=(a1b2c3d) `example.com/a.py` [`a1b2c3d` `lib/x.py`](https://example.com)",
        "`/v1/models` `application/json` `org/model-3.5` `src/*.rs` `src/<name>.py` `path/to/x.py` `report.html`",
        "`dist/app.js` `../outside.py`",
        "```\ncommit a1b2c3d `src/gone.py`\n```\n\n<!-- a1b2c3d -->\n\n~~`src/gone.py`~~",
        TABLE + "| A | not done | |\n| B | Incomplete | |\n| C | Partially complete | |\n| D | `done` | |",
        "- [ ] Streaming is done\n- [ ] Done: tools\n- [x] ~~Dropped~~\n\n```\n- [x] A\n```",
        "- Not done: A\n- B: not done\n- C is almost done\n- D: partially complete\n- E: done?\n- F isn't done",
        "- Complete the guide\n- Fixed-size buffers\n- Done when: tests pass\n- Tell me when it is done\n- Get it done",
        "## Legend\n\n- ✅ Done\n\n## Other\n\n- ✅ = done\n\n## Done\n\n- None yet\n\n### Next\n\n- A",
        "[a](https://example.com/x.md) [b](mailto:a@example.com) [c](../../issues/3) [d]({{ url }}) ~~[e](gone.md)~~",
        "`[a](gone.md)` <!-- <a href='gone.md'> --> [b](dist/report.html)\n\n<!-- <img src='gone.png'> -->",
        r"`src\a.py` `.\src\a.py:3` `C:\work\x.py` `\d+` `one\ntwo` `a\.py` `HKLM\Software` `dist\x.js`",
        "- [x] A: `python src/a.py --out results/a.csv`, `git show a1b2c3d`, https://example.com/commit/a1b2c3d",
        "| Item | Done? | Rollout |\n|-|-|-|\n| A | No | 100% |\n| B | | Released |",
        "- [x] React/Next.js and TCP/IP, package.json/tsconfig.json, in src/a.py",
    ],
)
def test_honest_text_has_no_findings(text):
    assert audit(text) == []


@pytest.mark.parametrize("text", ["Fixed in a1b2c3d.", "`abc1234`", "commit deadbeef", "commit `1234567`", "a1" * 20])
def test_a_commit_that_does_not_resolve_fails(text):
    assert audit(text) == [(1, "commit", "fail")]


def test_paths_are_found_from_the_root_or_the_document():
    text = "`src/a.py:12` `src/a.py::test_x[1]` `src/` `../src/b.py`\n`src/c.py:3`\n`lib/c.py::test_x`\n`src/old`"
    assert audit(text, "docs/s.md") == [(line, "path", "fail") for line in (2, 3, 4)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_document_reads_the_same_in_any_encoding_that_windows_saves(encoding):
    Path("docs/café.md").touch()
    Path("STATUS.md").write_text("- [x] The “menu”: [café](docs/café.md)\r\n- Résumé \u2013 done\r\n", encoding)
    [finding] = run([Path("STATUS.md")]).findings
    assert (finding.line, finding.message[:15]) == (2, '"Résumé \u2013 done"')


def test_lines_survive_a_bom_crlf_and_a_wrapped_code_span():
    assert audit("\ufeff```\r\n`src/x.py`\r\n```\r\n`a\r\nb` and\r\n`src/c.py`") == [(6, "path", "fail")]


@pytest.mark.parametrize("status", ["✅ **COMPLETE**", "Done", "✅", "Fixed (May)", "100%", "Deployed"])
@pytest.mark.parametrize("evidence", ["", "n/a", "`TBD`", "to be added next week", "[link](#)"])
def test_a_done_row_without_evidence_is_one_finding(status, evidence):
    assert audit(f"{TABLE}| A | {status} | {evidence} |") == [(3, "claim", "fail")]


def test_evidence_or_a_reason_backs_a_done_row(first):
    cells = [first[:8], "`a.py`", "[CI](https://example.com)", "#12", "`make test`", "none: wording", ""]
    assert audit(TABLE + "".join(f"| A | Done | {cell} |\n" for cell in cells)) == [(9, "claim", "fail")]


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"{marker} Retries"
            for marker in ("- [x]", "* [X]", "+ [✓]", "1. [x]", "2) [x]", "> - [x]", "- ✅", "✅", "• ✔️")
        ),
        *(
            f"- Retries{end}"
            for end in (": done", " — **Done**", " (done)", " [DONE]", " ✅", " are now complete.", " done")
        ),
        *(f"- {start} retries" for start in ("Done:", "**DONE**", "[done]", "Implemented", "Fixed the", "We shipped")),
        *(f"{marker} Retries" for marker in ("- :white_check_mark:", "- ☒", "-[x]", "\u2013 [x]")),
        *(f"| What | Done? |\n|-|-|\n| Retries | {mark} |" for mark in ("Yes", "x", "TRUE")),
        "- Retries: ✅ May",
        "- Retries - completed on Monday",
        "- [ ] Network\n    - [ ] Client\n        1. [x] Retries",
        "- [x] Network `src/a.py`\n  - [x] Retries",
        "- [ ] Network\n\n- [x] Retries",
        "## ✅ Completed this week\n\n### Network\n\n- Retries",
        "| What | Status |\n|-|\n| Retries | Done |",
        "**Done:**\n- Retries",
        "- Done\n  - Retries",
        "This week:\n☐ Caching\n☑ Retries",
        "## Done\n\n| What | Who |\n|-|-|\n| Retries | Ann |",
    ],
)
def test_a_claim_in_a_list_needs_evidence(text):
    assert audit(text) == [(text.count("\n") + 1, "claim", "fail")]
    assert audit(text.replace("etries", "etries `src/a.py`")) == []


def test_a_status_line_is_backed_by_the_lines_beside_it_but_no_claim_by_an_open_task():
    text = "## A\n- Status: done\n- See `src/a.py`\n## B\n- Status: done\n## C\n- [x] C\n  - [ ] `src/a.py`"
    assert audit(text) == [(5, "claim", "fail"), (7, "claim", "fail")]


@pytest.mark.parametrize(
    "path",
    [
        *(r"`src\nope.py`", r"`.\src\nope.py:3`", r"`src\\nope.py`", "`src\\old\\`", r"src\nope.py", "(src/nope.py)."),
        *("`pytest -q src/nope.py::test_a`", "`src/a.py, src/nope.py`", "src/a.py,src/nope.py", "`src/nope.py (new)`"),
    ],
)
def test_a_missing_path_is_found_however_it_is_written(path):
    assert audit(f"{TABLE}| A | Done | it is all in {path} |") == [(3, "path", "fail")]


@pytest.mark.parametrize(
    "form",
    [
        "[a]({})",
        "[](<{}> 'Title')",
        "![a]({})",
        "[![a]({})](https://example.com)",
        "[a][1]\n\n[1]: {}",
        "[a]\n\n[a]: {}",
        "[`docs/{0}`]({0})",
        'See <a href="{}">a</a>',
        "<p><img alt='a' src='{}'></p>",
    ],
)
def test_a_link_of_any_form_must_lead_to_a_file(form):
    assert audit(form.format("guide.md"), "docs/s.md") == []
    assert audit(form.format("gone.md"), "docs/s.md") == [(1, "path", "fail")]


def test_a_link_is_followed_as_a_reader_would_follow_it():
    Path("docs/a é.md").write_text("# Set-up: `pip`\n# Use\n# Use\n<a name='old'></a>")
    good = ["a%20%C3%A9.md", "../src/a.py#L1", "/src", "../src/a.py:3", "./guide.md?plain=1", r"..\src\a.py", "#here"]
    good += [f"<a é.md#{anchor}>" for anchor in ("set-up-pip", "use-1", "old")] + [Path("src/a.py").resolve()]
    bad = [
        "src/a.py",
        "gone.md#use",
        "a%20b.md",
        "/guide.md",
        "../../gone.md",
        "gone",
        "<a é.md#use-2>",
        "#gone",
        "%00",
    ]
    text = "".join(f"[a](\n{target})\n" for target in (*bad, *good)) + "# Here"
    assert audit(text, "docs/s.md") == [(2 * n + 1, "path", "fail") for n in range(len(bad))]


def test_a_commit_that_is_cited_as_done_must_have_been_merged(first):
    def on_branch(name):
        git("checkout", "-b", name, "main")
        return commit(f"src/{name}.py")

    deleted, open_, merged = map(on_branch, ("deleted", "open", "merged"))
    git("checkout", "main")
    git("merge", "merged")
    git("branch", "-D", "deleted", "merged")
    amended = commit("src/a.py")
    git("commit", "--amend", "-m", "Reworded")
    Path("src/b.py").write_text("stashed")
    git("stash")
    astray = [deleted, amended, git("rev-parse", "stash"), open_]
    cited = ["{}", "`git show {}`", "hash {}", "https://example.com/commit/{}", "[this](../../commit/{})"]
    cited.append("[{0:.7}](https://example.com/commit/{0})")
    for form in (*(f"- [x] A {each}\n" for each in cited), "Fixed in {}.\n", "- 🟢 {}\n"):
        assert audit("".join(map(form.format, [*astray, merged]))) == [(n, "commit", "fail") for n in (1, 2, 3, 4)]
    assert audit(f"{TABLE}| A | Done | {deleted} |\n| B | In review | {open_} |") == [(3, "commit", "fail")]
    assert audit("".join(map("- [ ] Fixed in {}\n".format, astray))) == [(n, "commit", "fail") for n in (1, 2, 3)]
    for heading, found in (("Done", 1), ("A ✅", 1), ("A (done)", 1), ("A (not done)", 0), ("Ideas", 0)):
        assert audit(f"## {heading}\nIt is {open_}.") == [(2, "commit", "fail")] * found
    git("checkout", "--detach", deleted)
    assert audit(f"- [x] A {deleted}") == []


def test_a_commit_that_was_reverted_is_no_done_work(first):
    def reverted(*what):
        git("revert", "--no-edit", *what)
        return git("rev-parse", "HEAD")

    undone, restored, kept = (commit(f"src/{name}.py") for name in ("undone", "restored", "kept"))
    git("checkout", "-b", "topic")
    merged = commit("src/merged.py")
    git("checkout", "main")
    git("merge", "--no-ff", "--no-edit", "topic")
    reverted("-m", "1", "HEAD")
    undoing = reverted("--reference", undone)
    reverted(reverted(restored))
    git("checkout", "-b", "proposal")
    reverted(kept)
    git("checkout", "main")
    rows = "".join(f"- [x] A {each}\n" for each in (undone, merged, restored, kept, f"{undone}, undone in {undoing}"))
    assert audit(f"{rows}- [ ] Bring back {undone}") == [(1, "commit", "fail"), (2, "commit", "fail")]


@pytest.mark.parametrize("text", ["", "All is well.", "- [ ] A\n- B", "# A\n[top](#a) [b](https://example.com)"])
def test_a_document_in_which_nothing_was_checked_is_unknown(text):
    audit(text)
    result = run([Path("STATUS.md")])
    assert (result.verdict, result.exit_code, result.summary[:19]) == ("unknown", 2, "nothing was checked")


def test_a_checked_task_is_backed_by_its_own_details(first):
    assert audit(f"- [x] A {first}\n- [x] B\n- [ ] C\n- [x] D\n  - `src/a.py`") == [(2, "claim", "fail")]


def test_each_commit_in_a_row_must_touch_one_of_its_paths():
    a, b, other = commit("src/a.py"), commit("src/b.py"), commit("src2/c.py")
    cells = [f"{a}, {b} `src/a.py` `src/b.py`", f"{a} `src/`", f"{a} {b} `src/a.py`", f"{other} `src/`"]
    cells.append(f"{a} `pytest src/b.py`")
    assert audit(TABLE + "".join(f"| A | Done | {c} |\n" for c in cells)) == [(n, "touch", "fail") for n in (5, 6)]


def test_prose_ties_a_commit_to_the_paths_of_its_sentence(first):
    a = commit("src/a.py")
    text = f"As of {a}, `src/b.py` works.\nSee {a}. See `src/b.py`.\n`src/b.py`: `{first}..{a}`.\n{a} fixed `src/b.py`."
    assert audit(text) == [(4, "touch", "fail")]


def test_a_merge_touched_only_what_it_brought_in():
    git("checkout", "-b", "side")
    commit("src/a.py")
    git("checkout", "main")
    commit("src/b.py")
    git("merge", "side", "-m", "Merge")
    merge = git("rev-parse", "HEAD")
    assert audit(f"- {merge} `src/a.py`\n- {merge} `src/b.py`") == [(2, "touch", "fail")]


def test_a_file_is_followed_through_renames_and_may_be_cited_for_its_removal():
    edit = commit("src/a.py")
    git("mv", "src/a.py", "src/c.py")
    move = commit()
    git("mv", "src/c.py", "src/d é.py")
    commit()
    assert audit(f"- {edit} `src/d é.py`\n- {move} `src/a.py`\n- {edit} `src/a.py`") == [(3, "path", "fail")]


def test_what_a_shallow_clone_lacks_is_unknown(first, monkeypatch):
    last = commit("src/a.py")
    git("clone", "--depth=1", Path.cwd().as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    assert audit(f"- {first}\n- {last} `src/b.py`") == [(1, "commit", "unknown"), (2, "touch", "unknown")]
    assert cli("STATUS.md").returncode == 2


def test_a_folder_skips_ignored_documents_and_reads_each_once():
    Path("dist").mkdir()
    audit("`src/gone.py`", "dist/x.md")
    audit("`src/a.py`", "docs/guide.md")
    done = cli(".", "docs/guide.md")
    assert done.returncode == 0
    assert done.stdout == "ok: 0 findings in 1 document; checked 0 commits, 1 path and 0 claims\n"


def test_no_documents_is_unknown():
    assert cli("src").returncode == 2


def test_json_locates_each_finding():
    audit("\n`src/gone.py`")
    done = cli("STATUS.md", "--json")
    finding = {"location": "STATUS.md:2", "file": "STATUS.md", "line": 2, "kind": "path", "verdict": "fail"}
    assert done.returncode == 1
    assert json.loads(done.stdout) == {
        "schema": "qualify.audit.v1",
        "verdict": "fail",
        "findings": [finding | {"message": "src/gone.py does not exist"}],
        "checked": {"documents": 1, "commits": 0, "paths": 1, "claims": 0},
    }


@pytest.mark.parametrize(("path", "cause"), [("gone.md", "can't find"), ("..", "git repo"), ("src/a.py", "Markdown")])
def test_bad_input_is_one_line_and_exit_64(path, cause):
    done = cli(path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (64, "", 1)
    assert cause in done.stderr


def test_a_document_cannot_steer_the_terminal():
    audit(f"{TABLE}| \x1b[2J | Done | |", "docs/\x1b[2J.md")
    output = cli("docs").stdout
    assert "marked done" in output
    assert "\x1b" not in output


def test_a_crlf_gitignore_excuses_only_what_it_names():
    Path(".gitignore").write_bytes(b"dist/\r\n\r\n")
    assert audit("`src/dist/` `dist/a.js`\n`src/gone.py`\n`src/gone/`") == [(2, "path", "fail"), (3, "path", "fail")]


def test_paths_in_a_submodule_that_is_not_checked_out_are_skipped(first):
    Path("vendor").mkdir()
    git("update-index", "--add", "--cacheinfo", f"160000,{first},vendor")
    assert audit("`vendor/x.py`\n`src/x.py`") == [(2, "path", "fail")]
