"""Asking git about the repositories that builds follow."""

import re
from dataclasses import replace

from kernelwatch.ingest.collecting.processes import CommandError, Processes, last_words
from kernelwatch.ingest.collecting.settings import Build

_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")


def git(processes: Processes, *arguments: str, timeout: float = 120) -> str:
    unprompted = replace(processes, environment={**processes.environment, "GIT_TERMINAL_PROMPT": "0"})
    done = unprompted.run(["git", *arguments], timeout)
    if done.returncode:
        first_complaint = done.stderr.partition(b"\n\n")[0]
        said = _CREDENTIALS.sub("", last_words(first_complaint))
        raise CommandError(said or f"git exited with {done.returncode}")
    return done.stdout.decode(errors="replace")


def branch_tip(processes: Processes, build: Build) -> str:
    reference = f"refs/heads/{build.branch}"
    for line in git(processes, "ls-remote", "--", build.repository, reference).splitlines():
        if line.split()[1:] == [reference]:
            return line.split()[0]
    raise CommandError(f"{_CREDENTIALS.sub('', build.repository)} has no branch {build.branch}")
