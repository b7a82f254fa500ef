"""What a resume compares of a user's compiled code."""

import sys
from pathlib import Path

from optreward.compiler.cache_key import cache_key
from optreward.compiler.gatherer import Gathered
from optreward.usercode.dependencies import UserCode
from optreward.usercode.modules import file_of, is_installed, sources_behind


class Provenance:
    """The hash or the files of some code. Make it while its neighbours can be imported."""

    def __init__(self, gathered: Gathered) -> None:
        self.title = gathered.title
        self.key = cache_key(gathered.methods)
        self.sources: list[Path] = []
        if not self.key.is_sure:
            files = {Path(file) for file in gathered.files}
            modules = [module for module in list(sys.modules.values()) if file_of(module) in files]
            found = files.union(sources_behind(modules))
            self.sources = sorted(
                path for path in found if path.is_file() and not is_installed(path)
            )

    def user_code(self) -> UserCode:
        """Where the compiled code cannot be described in full, its files stand for it."""
        definitions = {f"the code of {self.title}": self.key.digest} if self.key.is_sure else {}
        home = self.sources[0].parent if self.sources else None
        return UserCode(home, self.sources, definitions)
