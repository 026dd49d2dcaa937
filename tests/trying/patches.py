"""The bisections' project, with requests as a forge keeps them."""

from tests.bisecting.lab import Lab

REQUEST = "refs/pull/7/head"


class Patches(Lab):
    def request(self, *changes, ref=REQUEST, build="app"):
        """One commit for each change, on top of main. No branch has them. Returns the last."""
        repository = self.repositories[build]
        repository.git("checkout", "--detach")
        commits = [repository.commit(f"Patch {n}", **files) for n, files in enumerate(changes or [{}])]
        repository.git("update-ref", ref, commits[-1])
        repository.git("checkout", "main")
        return commits[-1]

    def tip(self, build="app"):
        return self.repositories[build].git("rev-parse", "main")


def totals(result):
    """The row of the total, by benchmark and runner."""
    return {(row["benchmark"], row["runner"]): row for row in result.json() if row["kind"] == "total"}


def quick_try(cli, *arguments, expect):
    return cli("try", *arguments, "--pairs", 1, "--format", "json", expect=expect)
