"""The commits that a trial's references stand for. They are read from a copy in the store, never from a checkout."""

import re
from contextlib import suppress

from kernelwatch.ingest.collecting.git import branch_tip, git
from kernelwatch.ingest.collecting.processes import CommandError, Processes
from kernelwatch.ingest.collecting.settings import Build
from kernelwatch.ingest.store.record import Record

_FETCH_SECONDS = 2 * 3600  # a first fetch of LLVM over a slow link
_PREFIXES = ("", "refs/", "refs/tags/", "refs/heads/")  # in the order in which git tries them
_STEPS_BACK = re.compile(r"([~^]\d*)+$")
_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}", re.IGNORECASE)
_ABBREVIATION = re.compile(r"[0-9a-f]{4,63}", re.IGNORECASE)


class Source:
    """A build's repository. Its methods raise a `CommandError`."""

    def __init__(self, record: Record, processes: Processes, name: str, build: Build) -> None:
        self._processes, self._build = processes, build
        with record.writing():
            self._copy = record.files.folder("sources", f"{name}.git")
        self._git("init", "--quiet", "--bare", "--shared=umask")
        self.tip = branch_tip(processes, build)
        self._fetch(self.tip)
        # Git sends all that no ref of ours reaches. Another trial may be writing this one just now.
        with suppress(CommandError):
            self._git("update-ref", "refs/trials/tip", self.tip)

    def commit(self, reference: str) -> str:
        """Takes a branch, a tag, any other ref or a hash, perhaps followed by steps back such as `~2`."""
        name = _STEPS_BACK.sub("", reference)
        target = self._listed(name) or name
        if _HASH.fullmatch(target):
            self._fetch(target)
        elif not _ABBREVIATION.fullmatch(target):
            raise CommandError(f"its repository has no branch, tag or ref '{name}'")
        elif not self._find(target):
            self._fetch("+refs/heads/*:refs/trials/heads/*", "+refs/tags/*:refs/trials/tags/*")
        if found := self._find(target + reference.removeprefix(name)):
            return found
        hint = "" if _HASH.fullmatch(target) else " on a branch or tag; give its whole hash, or its ref"
        raise CommandError(f"its repository has no single commit '{reference}'{hint}")

    def base_of(self, commit: str) -> str:
        """Where the commit left the build's branch, or its first parent if it is on that branch."""
        try:
            fork = self._git("merge-base", self.tip, commit)
        except CommandError:
            raise CommandError(f"it shares no history with {self._build.branch}, so give --base") from None
        if base := self._find(f"{commit}^") if fork == commit else fork:
            return base
        raise CommandError(f"it is the first commit of {self._build.branch}, so give --base")

    def subject(self, commit: str) -> str:
        return self._git("log", "--max-count=1", "--format=%s", commit)

    def _listed(self, name: str) -> str | None:
        if _HASH.fullmatch(name):
            return None
        lines = self._git("ls-remote", "--", self._build.repository, name).splitlines()
        hashes = {ref: target for target, _, ref in (line.partition("\t") for line in lines)}
        return next((hashes[prefix + name] for prefix in _PREFIXES if prefix + name in hashes), None)

    def _fetch(self, *wanted: str) -> None:
        """A hash writes no ref, so this cannot collide with a bisection's fetch into the same copy."""
        self._git("fetch", "--quiet", "--no-tags", self._build.repository, *wanted, timeout=_FETCH_SECONDS)

    def _find(self, revision: str) -> str | None:
        with suppress(CommandError):
            return self._git("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")
        return None

    def _git(self, *arguments: str, timeout: float = 300) -> str:
        return git(self._processes, f"--git-dir={self._copy}", *arguments, timeout=timeout).strip()
