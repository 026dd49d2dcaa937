"""One comment on a pull request or a merge request, kept up to date."""

from collections.abc import Mapping

from kernelwatch.forges.forge import Forge
from kernelwatch.forges.github import GitHub
from kernelwatch.forges.gitlab import GitLab
from kernelwatch.forges.rest import ForgeError

__all__ = ["Forge", "ForgeError", "from_environment"]


def from_environment(environment: Mapping[str, str]) -> Forge:
    """The request that this CI job runs for. Nothing is sent yet."""
    for forge in (GitHub, GitLab):
        if environment.get(forge.API_VARIABLE):
            return forge(environment)
    raise ForgeError(
        "--comment needs a job of GitHub Actions or GitLab CI: "
        f"neither {GitHub.API_VARIABLE} nor {GitLab.API_VARIABLE} is set"
    )
