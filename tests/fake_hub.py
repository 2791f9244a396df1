"""The read-only part of the Hub's HTTP protocol, on the loopback address."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "1" * 40


def _etag(name, content):
    if name.endswith((".json", ".md")):
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    return hashlib.sha256(content).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.requests.append((self.command, path))
        api = re.fullmatch(r"/api/models/([^/]+/[^/]+)(?:/revision/(.+))?()", path)
        match = api or re.fullmatch(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", path)
        if not match or match[1] not in hub.repos:
            return self.reply(401, X_Error_Code="RepoNotFound")
        repo, revision, name = match.groups()
        commit, files = hub.repos[repo]
        if revision not in (None, "main", commit):
            return self.reply(404, X_Error_Code="RevisionNotFound")
        if api:
            siblings = [{"rfilename": name} for name in files]
            listing = {"id": repo, "sha": commit, "siblings": siblings}
            return self.reply(200, json.dumps(listing).encode())
        if name not in files:
            return self.reply(404, X_Error_Code="EntryNotFound")
        body = files[name]
        if self.command == "GET" and hub.corrupt.get(name):
            hub.corrupt[name] -= 1
            body = body[:-1] + bytes([body[-1] ^ 1])
        return self.reply(200, body, ETag=f'"{_etag(name, files[name])}"', X_Repo_Commit=commit)

    do_HEAD = do_GET


class FakeHub(ThreadingHTTPServer):
    """`corrupt[name]` is how many more downloads of a file get wrong bytes of the right size."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.corrupt, self.requests = {}, {}, []

    def add(self, repo, folder, commit=COMMIT):
        paths = (path for path in folder.rglob("*") if path.is_file())
        self.repos[repo] = commit, {p.relative_to(folder).as_posix(): p.read_bytes() for p in paths}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()
