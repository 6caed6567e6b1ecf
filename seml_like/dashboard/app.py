"""The dashboard's routes. Only `GET /api/collections` is public; those under /internal change with the page."""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import BinaryIO
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from seml_like.dashboard import page
from seml_like.dashboard.guard import Guard
from seml_like.dashboard.questions import Arguments, Questions
from seml_like.dashboard.records import Action
from seml_like.dashboard.source import Source
from seml_like.dashboard.wire import to_json
from seml_like.model.errors import SemlLikeError, UsageError

Act = Callable[[str, Action], str]  # does it in this collection, and says what was done

# Not SVG, which can hold scripts.
_PICTURES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}


def create_app(source: Source, token: str, *, act: Act | None = None, interval: float = 30) -> ASGIApp:
    """The web application. It asks the scheduler at most once in `interval` seconds, and changes only by `act`."""
    questions = Questions(source, interval)

    def answer(request: Request) -> Response:
        question = questions.answers.get(request.path_params["question"])
        return _json(question(Arguments(request.query_params))) if question else PlainTextResponse("Not Found", 404)

    def collections(_: Request) -> Response:
        return _json([{"name": each.name, "counts": each.counts} for each in source.collections()])

    async def change(request: Request) -> Response:
        if act is None:
            return PlainTextResponse("This dashboard is read-only. Start it with --allow-changes.", 403)
        given = Arguments(request.query_params)
        return _json(await run_in_threadpool(lambda: act(given.collection, _action(given))))

    routes = [
        Route("/", lambda _: HTMLResponse(page.live_page(allow_changes=act is not None))),
        Route("/page.js", lambda _: _script(page.scripts(), "no-store")),
        Route("/plotly.js", lambda _: _script(page.plotly(), "private, max-age=86400")),
        Route("/api/collections", collections),
        Route("/internal/act", change, methods=["POST"]),
        Route("/internal/artifact", lambda request: _artifact(source, Arguments(request.query_params))),
        Route("/internal/{question}", answer),
    ]
    app = Starlette(routes=routes, exception_handlers={SemlLikeError: _explain})
    return Guard(GZipMiddleware(app, compresslevel=1), token)


def _json(value: object) -> Response:
    return Response(to_json(value), media_type="application/json")


def _script(text: str, caching: str) -> Response:
    return Response(text, media_type="text/javascript", headers={"cache-control": caching})


def _explain(_: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error).encode(errors="replace"), 400 if isinstance(error, UsageError) else 503)


def _action(given: Arguments) -> Action:
    """The page sends the ids that the user confirmed, never a filter, which could match more by now."""
    keys, verb, tag = given.text("runs").split(","), given.text("verb"), given.text("tag").strip()
    ids = [Arguments({"runs": key}).integer("runs") for key in keys]
    match verb:
        case "cancel" | "retry":
            return Action(verb, ids)
        case "tag" | "untag" if tag:
            return Action(verb, ids, tag)
    raise UsageError("Choose cancel or retry, or tag or untag with a tag.")


def _artifact(source: Source, given: Arguments) -> Response:
    run, index = given.integer("run"), given.integer("index")
    artifacts = source.experiment(given.collection, run).artifacts
    if index >= len(artifacts):
        raise UsageError(f"Experiment {run} has no artifact number {index}.")
    name = PurePosixPath(artifacts[index].name)
    picture = _PICTURES.get(name.suffix.lower())
    disposition = "inline" if picture else "attachment"
    headers = {
        "content-disposition": f"{disposition}; filename*=UTF-8''{quote(name.name, safe='', errors='replace')}",
        "content-security-policy": "default-src 'none'; sandbox",
    }
    content = _chunks(source.artifact(given.collection, run, index))
    return StreamingResponse(content, media_type=picture or "application/octet-stream", headers=headers)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(2**18):
            yield chunk
