"""The server's side: it stores the runs that it is sent, or judges them."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from http import HTTPStatus
from typing import Any

import msgspec
from flask import Blueprint, Response, request
from werkzeug.exceptions import BadRequest, HTTPException, ServiceUnavailable, UnprocessableEntity

from kernelwatch.gate import Question, Request, judge_request
from kernelwatch.ingest.bundle.checks import check_values
from kernelwatch.ingest.bundle.manifest import BundleError
from kernelwatch.ingest.bundle.unpacking import Bundle, unpack
from kernelwatch.ingest.errors import KernelwatchError, StoreError
from kernelwatch.intake import Intake, RefusedRunError
from kernelwatch.judgement import Judgement
from kernelwatch.service.access import Access
from kernelwatch.upload import protocol
from kernelwatch.upload.protocol import Judged, Receipt, Refusal, Stored
from kernelwatch.workspace import Workspace, log

MOST_WAITING = 32  # requests with a bundle. The server has more threads, so that a scrape finds one.
_AT_WORK = 2  # of those, which bounds the memory that unpacked bundles take

_warnings: ContextVar[list[str]] = ContextVar("warnings")


def upload_routes(workspace: Workspace, access: Access) -> Blueprint:
    routes = Blueprint("upload", __name__)
    log.addFilter(_note_warning)
    places, turns = threading.Semaphore(MOST_WAITING), threading.Semaphore(_AT_WORK)

    def with_bundle(work: Callable[[Workspace, Bundle, list[str]], object]) -> Response:
        if not places.acquire(blocking=False):
            raise ServiceUnavailable("busy with other uploads", retry_after=1)
        try:
            with turns, _noting_warnings() as warnings:
                # Waitress has the whole body by now, in a file that can be sought in.
                return _json(work(workspace, unpack(request.environ["wsgi.input"]), warnings))
        except BundleError as error:
            raise BadRequest(f"not a usable bundle: {error}") from error
        except (StoreError, OSError) as error:
            log.error(f"upload: {error}")
            raise ServiceUnavailable(str(error)) from error
        except KernelwatchError as error:
            raise UnprocessableEntity(str(error)) from error
        finally:
            places.release()

    @routes.get(protocol.RULES_ROUTE)
    def figure_rules() -> Response:
        access.require("gate")
        rules = workspace.settings.figure
        return _json([rule.model_dump(mode="json", by_alias=True, exclude_unset=True) for rule in rules])

    @routes.post(protocol.RUNS_ROUTE)
    def runs() -> Response:
        access.require("upload")
        return with_bundle(_store)

    @routes.post(protocol.GATE_ROUTE)
    def gate() -> Response:
        access.require("gate")
        return with_bundle(_judge)

    @routes.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        response = _json(Refusal(error.description or error.name))
        response.status_code = error.code or HTTPStatus.INTERNAL_SERVER_ERROR
        response.headers.extend(own for own in error.get_headers() if own[0] != "Content-Type")
        return response

    return routes


def _store(workspace: Workspace, bundle: Bundle, warnings: list[str]) -> Stored:
    intake, receipts, refusals = Intake(workspace), list[Receipt](), []
    for run, provenance in bundle.runs:
        try:
            receipts.append(Receipt(*intake.add(run, provenance)))
        except RefusedRunError as error:
            refusals.append(str(error))
            continue
        if receipts[-1].is_new:
            log.info(f"{provenance.group}: uploaded as {receipts[-1].run_id}")
    if refusals:
        others = f". That is {len(refusals)} of {len(bundle.runs)} runs, and the others are stored"
        raise RefusedRunError(refusals[0] + (others if receipts else ""))
    return Stored(receipts, warnings)


def _judge(workspace: Workspace, bundle: Bundle, warnings: list[str]) -> Judged:
    try:
        question = msgspec.convert(bundle.question, Question)
    except msgspec.ValidationError as error:
        raise BundleError(f"its question: {error}") from error
    check_values(msgspec.to_builtins(question))
    asked = Request([run for run, _ in bundle.runs], question)
    return Judged(Judgement.of_one(judge_request(workspace, asked)), warnings)


def _json(answer: Any) -> Response:
    return Response(msgspec.json.encode(answer), mimetype="application/json")


@contextmanager
def _noting_warnings() -> Iterator[list[str]]:
    """Those of this thread. They are the client's to see, as they would be if it had the store."""
    warnings: list[str] = []
    earlier = _warnings.set(warnings)
    try:
        yield warnings
    finally:
        _warnings.reset(earlier)


def _note_warning(record: logging.LogRecord) -> bool:
    if record.levelno >= logging.WARNING:
        _warnings.get([]).append(record.getMessage())
    return True
