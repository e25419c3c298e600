"""Chromium on pages that this process serves, inside the test's transaction, and an accessibility check."""

import threading
from contextlib import contextmanager
from pathlib import Path
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from django.conf import settings
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core import signals
from django.core.handlers.wsgi import WSGIHandler
from django.db import close_old_connections
from django.test import Client

STATIC_HEADERS = [("Cache-Control", "max-age=3600")]
AXE_PATH = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
AXE_SCRIPT = """async () => {
    const runOnly = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"];
    const { violations } = await axe.run({ runOnly, resultTypes: ["violations"] });
    return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
}"""
OVERFLOW_SCRIPT = """(elements) => elements
    .filter((element) => element.scrollWidth > element.clientWidth)
    .map((element) => `${element.tagName} is ${element.scrollWidth} pixels wide, in ${element.clientWidth}`)"""


class ThreadingServer(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class QuietRequestHandler(WSGIRequestHandler):
    def log_message(self, *args):
        pass


class Site:
    """Serves one request at a time. Hold `lock` to use the database while a page polls."""

    def __init__(self, page):
        self.page = page
        self.lock = threading.RLock()
        self.errors = []  # uncaught exceptions and content security policy violations
        self.url = ""
        self._handler = StaticFilesHandler(WSGIHandler())
        self._is_open = True
        self._prepared_responses = {}  # by path
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self._record_policy_violation)

    def log_in(self, user):
        client = Client()
        with self.lock:
            client.force_login(user)
        name = settings.SESSION_COOKIE_NAME
        self.page.context.add_cookies([{"name": name, "value": client.cookies[name].value, "url": self.url}])

    def open(self, path):
        response = self.page.goto(self.url + path)
        assert response is None or response.ok, f"{path}: status {response.status}"
        return self.page

    def open_response(self, response):
        """Show a response of Django's test client at its URL, whichever method and user it was for."""
        self._prepared_responses[response.wsgi_request.path] = response
        self.page.goto(self.url + response.wsgi_request.get_full_path())
        return self.page

    def check_accessibility(self):
        assert find_accessibility_violations(self.page) == [], self.page.url

    @contextmanager
    def serve(self):
        with make_server("127.0.0.1", 0, self._respond, ThreadingServer, QuietRequestHandler) as server:
            self.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()
                with self.lock:
                    self._is_open = False
                signals.request_started.connect(close_old_connections)
                signals.request_finished.connect(close_old_connections)

    def _respond(self, environ, start_response):
        with self.lock:
            if not self._is_open:
                start_response("503 Service Unavailable", [])
                return []
            if prepared_response := self._prepared_responses.pop(environ["PATH_INFO"], None):
                # A sandboxed page runs no timers, which axe-core needs.
                headers = [(name, value.replace("sandbox", "")) for name, value in prepared_response.items()]
                start_response("200 OK", headers)
                return [prepared_response.content]
            # They would close the test's connection, and Django's test client connects them again after each request.
            signals.request_started.disconnect(close_old_connections)
            signals.request_finished.disconnect(close_old_connections)
            cache_headers = STATIC_HEADERS if environ["PATH_INFO"].startswith(settings.STATIC_URL) else []
            response = self._handler(environ, lambda status, headers: start_response(status, headers + cache_headers))
            try:
                return list(response)
            finally:
                response.close()

    def _record_policy_violation(self, message):
        if "Content Security Policy" in message.text:
            self.errors.append(message.text)


def find_accessibility_violations(page):
    """Return what axe-core reports against WCAG 2.1 AA. It works on any Playwright page."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(f"() => {{ {AXE_PATH.read_text()} }}")  # the content security policy would block a script tag
    return page.evaluate(AXE_SCRIPT)


def find_overflow(page):
    """Return a problem for the page, and for its list at 1280 pixels or more, if it scrolls horizontally."""
    is_desktop = page.viewport_size["width"] >= 1280
    return page.locator("html, #changelist .results" if is_desktop else "html").evaluate_all(OVERFLOW_SCRIPT)
