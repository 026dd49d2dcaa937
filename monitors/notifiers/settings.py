"""The `[notify]` table."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from kernelwatch.ingest.collecting.settings import Schedule
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.settings import Seconds, Settings, WebAddress, as_list
from kernelwatch.monitors.notifiers.channels.channel import Channel
from kernelwatch.monitors.notifiers.channels.mail import Email
from kernelwatch.monitors.notifiers.channels.slack import Slack
from kernelwatch.monitors.notifiers.channels.webhook import Webhook


class DigestSettings(Settings):
    schedule: Schedule
    since: Seconds = 7 * 86400
    channels: Annotated[tuple[str, ...] | None, BeforeValidator(as_list)] = None

    def goes_to(self, channel: Channel) -> bool:
        """Unless it names its channels, it spares those that are for critical alerts alone."""
        return channel.min_severity != "critical" if self.channels is None else channel.label in self.channels


class NotifySettings(Settings):
    url: WebAddress | None = None
    command_prefix: str = ""
    failures: int = Field(default=2, ge=1)
    stale_after: Seconds | None = None
    wait_for_runs: Seconds = 6 * 3600
    digest: DigestSettings | None = None
    slack: Annotated[tuple[Slack, ...], BeforeValidator(as_list)] = ()
    email: Annotated[tuple[Email, ...], BeforeValidator(as_list)] = ()
    webhook: Annotated[tuple[Webhook, ...], BeforeValidator(as_list)] = ()

    @property
    def channels(self) -> list[Channel]:
        return [*(own for own in self.slack if not own.is_off), *self.email, *self.webhook]

    def require_a_channel(self) -> None:
        if not self.channels:
            raise KernelwatchError(
                "no channel is configured: add [notify.slack], [notify.email] or [notify.webhook]"
            )

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        labels = [channel.label for channel in (*self.slack, *self.email, *self.webhook)]
        if repeated := [label for label in labels if labels.count(label) > 1]:
            raise ValueError(f"two channels are called '{repeated[0]}'; give each a name of its own")
        for name in (self.digest.channels or ()) if self.digest else ():
            if name not in labels:
                raise ValueError(f"the digest is for a channel called '{name}', and there is none")
        return self
