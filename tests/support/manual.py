"""The manual's pages and their fenced blocks, and a reader who follows them.

A block's first line may say what the reader does with it: `write=FILE`, `append=FILE`, or `shows=FILE` for lines that
the file must hold. A `text` block holds lines that the commands before it must print.
"""

import glob
import math
import re
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from typer.testing import CliRunner

from phosflow.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [str(path.relative_to(ROOT)) for each in ("*.md", "docs/**/*.md", "examples/**/*.md") for path in sorted(ROOT.glob(each))]  # fmt: skip
FENCE = re.compile(r"^```(\w*)(?: (\w+)=(.+))?\n((?s:.*?))^```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    language: str
    action: str
    file: str
    text: str

    @property
    def commands(self):
        """The words of each command. A quoted query may run over several lines."""
        found, pending = [], ""
        for line in self.text.splitlines(keepends=True):
            pending += line
            if pending.count('"') % 2 == 0:
                found.append(shlex.split(pending, comments=True))
                pending = ""
        return [words for words in found if words]


def blocks(page, language=None):
    found = [Block(*each) for each in FENCE.findall((ROOT / page).read_text())]
    return [block for block in found if language in (None, block.language)]


def commands(page):
    return [words for block in blocks(page, "sh") for words in block.commands]


def is_guide(page):
    return page.startswith("docs/guides/")


def documented(page, start, replacements=None):
    """The page's one command that starts so, with the test's own paths and addresses in place of the page's."""
    [words] = {tuple(words) for words in commands(page) if " ".join(words).startswith(start)}
    for old, new in (replacements or {}).items():
        assert any(old in word for word in words), (old, words)
        words = [word.replace(old, str(new)) for word in words]
    return [word for word in words if word != "&"]


def exported(words):
    """The variables that a command `export` sets."""
    return dict(word.split("=", 1) for word in words[1:])


@cache
def _taken_by_tests():
    sources = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    return re.findall(r'documented\(\s*"([^"]+)",\s*"([^"]+)"', sources)


def elsewhere(page, words):
    """Whether some test takes this command through `documented`, because it needs a server or another host."""
    return any(page == other and " ".join(words).startswith(start) for other, start in _taken_by_tests())


def typed(words):
    """What a phosflow command prints. It runs in this process, which spares the start-up."""
    assert words[0] == "phosflow", words
    expanded = [each for word in words[1:] for each in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
    done = CliRunner().invoke(app, expanded, catch_exceptions=False)
    assert done.exit_code == 0, (words, done.output)
    return done.output


def _is_alike(shown, found):
    """Words must be equal. Measured numbers may differ a little between processors."""
    try:
        return shown == found or (
            "." in shown and math.isclose(float(shown), float(found), rel_tol=0.05, abs_tol=0.011)
        )
    except ValueError:
        return set(shown) == set(found) == {"-"}


def lines_missing(shown, found):
    lines = [line.split() for line in found.splitlines()]
    return [
        line
        for line in shown.splitlines()
        if (words := line.split())
        and not any(len(words) == len(each) and all(map(_is_alike, words, each)) for each in lines)
    ]


def follow(page):
    """Do in the current folder what a guide says. Yields each block that shows something, with what it should show."""
    printed = ""
    for block in blocks(page):
        if block.language == "sh":
            printed = "".join(map(typed, block.commands))
        elif block.action in ("write", "append"):
            with Path(block.file).open(block.action[0]) as file:
                file.write(block.text)
        elif block.action == "shows":
            yield block, Path(block.file).read_text()
        elif block.language == "text":
            yield block, printed
