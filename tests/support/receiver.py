"""A destination for notifications on loopback, which takes Apprise's `json://` form."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver:
    """Use it in `with`, and give `url` as FITSCOPE_NOTIFY.

    Each of `messages` has `title`, `message` and `type`. Set `status` to refuse them, or clear
    `answering` to hang.
    """

    def __init__(self, path=""):
        self.messages, self.requests, self.status = [], 0, 200
        self.answering = threading.Event()
        self.answering.set()
        self._changed = threading.Condition()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = receiver._take(message)
                receiver.answering.wait()
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # A sender that gave up has hung up.
        self.url = f"json://127.0.0.1:{self._server.server_port}/{path}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def titles(self):
        return [each["title"] for each in self.messages]

    def wait_for(self, text, seconds=120):
        """The first message that has the text in its title or body."""

        def find():
            return next((m for m in self.messages if text in f"{m['title']} {m['message']}"), None)

        with self._changed:
            found = self._changed.wait_for(find, seconds)
        assert found, f"No message has {text!r}: {self.messages}"
        return found

    def _take(self, message):
        with self._changed:
            self.requests += 1
            if self.status == 200:
                self.messages.append(message)
            self._changed.notify_all()
            return self.status
