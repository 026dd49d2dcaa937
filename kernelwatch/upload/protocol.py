"""What the client and the server say to each other. Runs travel as a bundle, and answers as JSON."""

from typing import Annotated

import msgspec

from kernelwatch.judgement import Judgement

TOKEN_VARIABLE = "KERNELWATCH_TOKEN"
RULES_ROUTE = "/api/v1/figure-rules"
RUNS_ROUTE = "/api/v1/runs"
GATE_ROUTE = "/api/v1/gate"


class Receipt(msgspec.Struct):
    run_id: str
    is_new: bool


class Stored(msgspec.Struct):
    runs: Annotated[list[Receipt], msgspec.Meta(min_length=1)]
    warnings: list[str]


class Judged(msgspec.Struct):
    judgement: Judgement
    warnings: list[str]


class Refusal(msgspec.Struct):
    error: str
