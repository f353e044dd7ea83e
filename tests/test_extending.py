"""The patches in docs/extending.md still have their places in the source."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PATCHES = re.findall(r"(?m)^--- (\S+)\n((?:[ +@].*\n)+)", (ROOT / "docs/extending.md").read_text(encoding="utf-8"))


def test_the_page_patches_two_files_and_two_tables():
    assert len(PATCHES) == 4


@pytest.mark.parametrize(("path", "patch"), PATCHES, ids=[path for path, _ in PATCHES])
def test_each_line_of_context_stands_once(path, patch):
    source = (ROOT / path).read_text(encoding="utf-8").splitlines()
    assert {source.count(line[1:]) for line in patch.splitlines() if line.startswith(" ")} == {1}
