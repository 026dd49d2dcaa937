"""Installing dashboards and annotations through Grafana's HTTP API."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from kernelwatch.dashboards.grafana.annotations import Changes, reconcile
from kernelwatch.dashboards.grafana.files import packaged
from kernelwatch.dashboards.grafana.settings import GrafanaSettings
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import Group
from kernelwatch.monitors.evidence.formatting import one_line, shortened
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.notifiers.channels.channel import (
    TIMEOUT_SECONDS,
    DeliveryError,
    SecretSource,
    file_called,
)

if TYPE_CHECKING:
    from grafana_client.api import GrafanaApi
    from niquests import Response

_FOLDER_UID = "kernelwatch"
_REMEDIES = {
    401: "the token is wrong or has expired",
    403: "the token's service account needs the Editor role",
    404: "is this Grafana's root address?",
}


@dataclass(frozen=True)
class Pushed:
    addresses: list[str]
    annotations: Changes | None


def push(
    settings: GrafanaSettings, findings: Sequence[Finding] | None, groups: Iterable[Group] = ()
) -> Pushed:
    """Installs or updates the dashboards. With `findings` None, annotations are left alone."""
    with _connected(settings) as api:
        folder, addresses = _folder(api, settings.folder), []
        for dashboard in map(json.loads, packaged().values()):
            request = {"dashboard": dashboard, "folderUid": folder, "overwrite": True}
            api.dashboard.update_dashboard(request)  # type: ignore[no-untyped-call]
            addresses.append(f"{api.client.url.removesuffix('/api')}/d/{dashboard['uid']}")
        return Pushed(addresses, None if findings is None else reconcile(api, findings, groups))


def sync_annotations(
    settings: GrafanaSettings, findings: Sequence[Finding], groups: Iterable[Group] = ()
) -> Changes:
    """`findings` are all of a store's, closed ones too.

    The annotation of a finding that no longer exists is removed if it belongs to one of `groups` or to a
    group of `findings`. Others may be another store's.
    """
    with _connected(settings) as api:
        return reconcile(api, findings, groups)


def _folder(api: "GrafanaApi", title: str) -> str:
    folders = api.folder.get_all_folders()  # type: ignore[no-untyped-call]
    titles: dict[str, str] = {folder["uid"]: folder["title"] for folder in folders}
    for uid, present in titles.items():
        if present == title:
            return uid
    if _FOLDER_UID in titles:
        api.folder.update_folder(_FOLDER_UID, title=title, overwrite=True)  # type: ignore[no-untyped-call]
    else:
        api.folder.create_folder(title, uid=_FOLDER_UID)  # type: ignore[no-untyped-call]
    return _FOLDER_UID


def _root(settings: GrafanaSettings) -> str:
    if settings.url is None:
        raise KernelwatchError("Grafana's address is not known: give --url, or set url under [grafana]")
    try:
        parts = urlsplit(settings.url)
        usable = parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise KernelwatchError("Grafana's address should look like https://HOST[:PORT][/PATH]")
    if "@" in parts.netloc:
        raise KernelwatchError(
            f"Grafana's address should hold no password: put a token in {_token_source(settings)}"
        )
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"


def _token_source(settings: GrafanaSettings) -> SecretSource:
    return SecretSource("token", settings.token_env, settings.token_file)


def _token(settings: GrafanaSettings) -> str:
    try:
        token = _token_source(settings).read()
    except DeliveryError as error:
        raise KernelwatchError(f"Grafana needs a service account's token: {error}") from None
    if not re.fullmatch(r"[!-~]+", token):
        raise KernelwatchError(f"{_token_source(settings)}: should hold the token and no more")
    return token


@contextmanager
def _connected(settings: GrafanaSettings) -> Iterator["GrafanaApi"]:
    try:
        from grafana_client.api import GrafanaApi
        from grafana_client.client import GrafanaException
    except ImportError:
        raise KernelwatchError(
            "grafana-client is missing: install Kernelwatch with the extra [grafana]"
        ) from None

    root, token = _root(settings), _token(settings)
    if settings.ca_file and not os.access(settings.ca_file, os.F_OK):
        raise KernelwatchError(f"{file_called('ca_file', settings.ca_file)}: no such file")
    scheme, _, location = root.partition("://")
    verify = str(settings.ca_file) if settings.ca_file else True
    api = GrafanaApi(token, host=location, protocol=scheme, verify=verify, timeout=TIMEOUT_SECONDS)
    api.client.s.hooks["response"].append(_require_api_answer)  # type: ignore[arg-type]
    try:
        with api.client.s:
            yield api
        return
    except GrafanaException as error:
        said = error.response.get("message") if isinstance(error.response, dict) else None
        cause = f"HTTP {error.status_code}" if error.status_code else error.message
        cause = ": ".join(filter(None, [cause, said, _REMEDIES.get(error.status_code)]))
    except (OSError, ValueError) as error:
        cause = str(_first_cause(error))
    raise KernelwatchError(f"Grafana at {root}: {shortened(one_line(cause.replace(token, '***')), 300)}")


def _require_api_answer(response: "Response", **_: object) -> None:
    """A redirect would turn a POST into a GET, and a login page says 200: both would pass for success."""
    if response.is_redirect:
        raise ValueError(
            f"redirects to {str(response.headers['Location']).partition('?')[0]}; give the final address"
        )
    if response.ok and "json" not in str(response.headers.get("Content-Type")):
        raise ValueError("the answer is not from Grafana's API; is a login page in front of it?")


def _first_cause(error: BaseException) -> BaseException:
    earlier = error.__cause__ or error.__context__
    return _first_cause(earlier) if earlier else error
