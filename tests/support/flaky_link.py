"""An HTTP proxy between a browser and the web server, which injects the faults of a poor mobile connection."""

import socket
import socketserver
import threading
from contextlib import suppress

CAPTIVE_PORTAL_RESPONSE = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 12\r\nConnection: close\r\n\r\nPlease log in"
)


class FlakyLink(socketserver.ThreadingTCPServer):
    """Each upload takes the next item of `faults`.

    "cut" truncates the request body, "lost" drops the response, "portal" responds as a captive portal, and None
    forwards the request unchanged. While `is_down` is true, every request is dropped.
    """

    daemon_threads = True

    def __init__(self, installation):
        super().__init__(("127.0.0.1", 0), _ProxyHandler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.upstream_port = installation.port
        self.is_down = False
        self.faults = []
        self.bytes_received = 0  # by the browser
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _ProxyHandler(socketserver.StreamRequestHandler):
    def handle(self):
        lines = list(iter(lambda: self.rfile.readline().rstrip(), b""))
        if not lines or self.server.is_down:
            return
        headers = dict(line.lower().split(b": ", 1) for line in lines[1:])
        body = self.rfile.read(int(headers.get(b"content-length", 0)))
        is_upload = lines[0].startswith(b"POST") and b"/observations " in lines[0]
        fault = self.server.faults.pop(0) if is_upload and self.server.faults else None
        if fault == "portal":
            self.wfile.write(CAPTIVE_PORTAL_RESPONSE)
        else:
            self._forward_request(lines, body, fault)

    def _forward_request(self, head_lines, body, fault):
        head_lines = [line for line in head_lines if not line.lower().startswith(b"connection:")]
        head = b"\r\n".join([*head_lines, b"Connection: close", b"", b""])
        with socket.create_connection(("127.0.0.1", self.server.upstream_port)) as upstream, suppress(OSError):
            if fault == "cut":
                upstream.sendall(head + body[: len(body) * 6 // 10])
                return
            upstream.sendall(head + body)
            response = upstream.makefile("rb").read()
            if fault != "lost":
                self.server.bytes_received += len(response)
                self.wfile.write(response)
