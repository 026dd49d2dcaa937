"""A stand-in for Grafana's folder, dashboard and annotation API, written from its documentation.

The handling of tags and the order of annotations are as in Grafana's source.
"""

import itertools
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "glsa_s3cr3t"


def kept_tags(tags):
    pairs = [[part.strip(" ") for part in tag.split(":")[:2]] for tag in tags]
    return list(dict.fromkeys(":".join(filter(None, pair)) for pair in pairs))


class Grafana:
    def __init__(self):
        self.url = ""
        self.folders, self.dashboards, self.annotations = {}, {}, {}
        self.writes = []
        self.reply = None
        """A status, headers and a body to give instead of every answer."""
        self._ids = itertools.count(1)

    def find(self, tags, limit=100):
        found = [note for note in self.annotations.values() if set(kept_tags(tags)) <= set(note["tags"])]
        return sorted(found, key=lambda note: (-note["timeEnd"], -note["time"]))[:limit]

    def annotate(self, body, number=None):
        tags = kept_tags(body.get("tags", []))
        too_long = sum(len(tag.encode()) + 3 for tag in tags) + 1 > 500 or any(
            len(part) > 100 for tag in tags for part in tag.split(":")
        )
        if None in body.values() or not body.get("text") or too_long:
            return 400, {"message": "Failed to save annotation"}
        number = number or next(self._ids)
        self.annotations[number] = {"timeEnd": body["time"], **body, "id": number, "tags": tags}
        return 200, {"message": "Annotation added", "id": number}

    def answer(self, method, path, query, body):
        match method, path.split("/"):
            case "GET", ["folders"]:
                return 200, [{"uid": uid, "title": title} for uid, title in self.folders.items()]
            case "POST", ["folders"]:
                if body["uid"] in self.folders or body["title"] in self.folders.values():
                    return 409, {"message": "a folder with the same name or uid already exists"}
                self.folders[body["uid"]] = body["title"]
                return 200, body
            case "PUT", ["folders", uid] if uid in self.folders:
                if not body.get("overwrite"):
                    return 412, {"status": "version-mismatch"}
                self.folders[uid] = body["title"]
                return 200, body
            case "POST", ["dashboards", "db"]:
                uid = body["dashboard"]["uid"]
                if body["folderUid"] not in self.folders or body["dashboard"].get("id") or len(uid) > 40:
                    return 400, {"message": "bad request data"}
                if uid in self.dashboards and not body.get("overwrite"):
                    return 412, {"status": "version-mismatch"}
                self.dashboards[uid] = body
                return 200, {"uid": uid, "status": "success"}
            case "GET", ["annotations"]:
                return 200, self.find(query.get("tags", []), int(query.get("limit", [100])[0]))
            case "POST", ["annotations"]:
                return self.annotate(body)
            case "PUT", ["annotations", number] if int(number) in self.annotations:
                return self.annotate(body, int(number))
            case "DELETE", ["annotations", number] if int(number) in self.annotations:
                del self.annotations[int(number)]
                return 200, {"message": "Annotation deleted"}
        return 404, {"message": "Not found"}


@contextmanager
def grafana_server(tls=None):
    """Served under a sub-path, as behind a site's proxy."""
    grafana = Grafana()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            address, headers = urlsplit(self.path), {"Content-Type": "application/json"}
            if self.command != "GET":
                grafana.writes.append((self.command, address.path))
            if grafana.reply:
                status, headers, answer = grafana.reply
            elif self.headers["Authorization"] != f"Bearer {TOKEN}":
                status, answer = 401, {"message": "Invalid API key"}
            else:
                path = address.path.removeprefix("/grafana/api/")
                status, answer = grafana.answer(self.command, path, parse_qs(address.query), body)
            content = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(content)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        grafana.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/grafana"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield grafana
        finally:
            server.shutdown()
