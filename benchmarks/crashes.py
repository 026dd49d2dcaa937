"""`kill -9` at random moments of ingest, refresh, acknowledgement and notification.

python -m benchmarks.crashes [--kills 200] [--seed 1]
"""

import argparse
import contextlib
import os
import tempfile

from tests.faults.crashing import Crashes
from tests.support.receivers import webhook_receiver


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), webhook_receiver() as hook:
        os.environ.update(SLACK_WEBHOOK_URL=hook.url, no_proxy="127.0.0.1")
        hook.delay = 0.01
        crashes = Crashes(hook, options.seed)
        crashes.kill(options.kills)
    for phase, kills in crashes.landed.items():
        print(f"{kills:4} kills: {phase}")
    print(f"Nothing acknowledged was lost. Messages in flight that were sent again: {crashes.repeats}.")


if __name__ == "__main__":
    main()
