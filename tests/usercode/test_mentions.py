import os
from pathlib import Path

import pytest

from optreward.usercode.mentions import mentioned_in
from tests.support import unix

pytestmark = unix


def mentions(text):
    home = Path("outer/project").resolve()
    home.mkdir(parents=True)
    (home / "train.py").write_text(text)
    return set(mentioned_in(home / "train.py", home))


@pytest.mark.parametrize("text", ["half = steps // 2", "// a comment", "file://dev/null", "a / b"])
def test_slashes_do_not_mention_the_whole_disk(text):
    assert mentions(text) == set()


def test_a_folder_is_found_behind_any_number_of_slashes_but_a_link_to_the_root_is_not():
    data = Path("data").resolve()
    data.mkdir()
    Path("root").symlink_to("/")
    assert mentions(f"'/{data}', 'file://{data}', '{data.with_name('root')}'") == {data}


def test_only_regular_files_are_read():
    os.mkfifo("pipe")
    assert not list(mentioned_in(Path("pipe").resolve(), Path.cwd()))
