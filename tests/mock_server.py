"""A server on loopback that speaks as much of OpenAI's chat protocol as the manual's example uses."""

import base64
import io
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        image, text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][0]["content"]
        picture = Image.open(io.BytesIO(base64.b64decode(image["image_url"]["url"].partition(",")[2])))
        with self.server.counting:
            self.server.asked += 1
        is_known = self.path == "/v1/chat/completions"
        reply = self.server.reply(picture, text["text"], self.headers) if is_known else (404, "no such path")
        if isinstance(reply, dict):
            top = [{"token": token, "logprob": logprob} for token, logprob in reply.items()]
            status, body = 200, {"choices": [{"logprobs": {"content": [{"top_logprobs": top}]}}]}
        else:
            status, body = reply[0], {"error": {"message": reply[1]}}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64
    asked, counting = 0, threading.Lock()


@contextmanager
def serving(reply, monkeypatch, path="/v1"):
    """`reply(picture, question, headers)` gives each token's log-probability, or a status and its reason."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.reply = reply
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("MODEL_URL", f"http://127.0.0.1:{server.server_port}{path}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            yield server
        finally:
            server.shutdown()
