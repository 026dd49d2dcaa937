"""The reader that follows the manual notices a page that is wrong."""

from pathlib import Path

import pytest

from tests.support.manual import Reader, matches


def follow(text, **options):
    Path("page.md").write_text(text)
    with Reader("page.md", Path.cwd(), **options) as reader:
        reader.follow()


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("a b\nc.d\ne", True),
        ("...\ne", True),
        ("a ...\n...\nc.d\n...", True),
        ("", False),
        ("a b\nc.d", False),
        ("a b\n..d\ne", False),
        ("...\ne\nc.d\n...", False),
        ("a...e", False),
    ],
)
def test_only_dots_stand_for_other_text(shown, expected):
    assert matches(shown, "a   b\n\nc.d\ne\n") is expected


def test_files_the_folder_and_variables_carry_over():
    follow("""
```console
$ mkdir inner && cd inner
$ name=a.toml
$ cat > b.csv <<'EOF'
$ 1,2
EOF
```
```toml
# a.toml
x = 1
```
```toml
# Add to a.toml
y = 2
```
```sh
exit 1
```
```console
$ grep -hv '#' \\
    $name
x = 1
y = 2
```
""")
    assert Path("inner/b.csv").read_text() == "$ 1,2\n"


@pytest.mark.parametrize(
    "block", ["$ echo a\nb", "$ echo a >&2", "$ false", "$ echo a; false\n...", "$ false\n$ echo $?\n0"]
)
def test_other_output_and_a_failure_that_is_not_shown_fail(block):
    with pytest.raises(AssertionError, match=r"page\.md: exit status"):
        follow(f"```console\n{block}\n```\n")


def test_a_failure_may_be_shown_or_expected():
    shown = "$ (exit 3)\n$ echo $?\n3\n$ echo 'error: no'; exit 2\nerror: no"
    follow(f"```console\n{shown}\n$ false\n```\n", failing=["false"])
