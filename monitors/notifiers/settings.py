"""The `[notify]` table."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.settings import Seconds, Settings, WebAddress, as_list
from kernelwatch.monitors.notifiers.channels.channel import Channel
from kernelwatch.monitors.notifiers.channels.mail import Email
from kernelwatch.monitors.notifiers.channels.slack import Slack
from kernelwatch.monitors.notifiers.channels.webhook import Webhook


class NotifySettings(Settings):
    url: WebAddress | None = None
    failures: int = Field(default=2, ge=1)
    stale_after: Seconds | None = None
    slack: Annotated[tuple[Slack, ...], BeforeValidator(as_list)] = ()
    email: Annotated[tuple[Email, ...], BeforeValidator(as_list)] = ()
    webhook: Annotated[tuple[Webhook, ...], BeforeValidator(as_list)] = ()

    @property
    def channels(self) -> list[Channel]:
        return [*self.slack, *self.email, *self.webhook]

    def require_a_channel(self) -> None:
        if not self.channels:
            raise KernelwatchError(
                "no channel is configured: add [notify.slack], [notify.email] or [notify.webhook]"
            )

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        labels = [channel.label for channel in self.channels]
        if repeated := [label for label in labels if labels.count(label) > 1]:
            raise ValueError(f"two channels are called '{repeated[0]}'; give each a name of its own")
        return self
