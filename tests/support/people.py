"""Adding members through the admin, and a local SMTP server."""

import email
import email.policy
import re
import threading
from contextlib import contextmanager
from socketserver import StreamRequestHandler, TCPServer

from django.test import Client
from django.urls import reverse

from tests.support.admin import log_in_to_admin

PASSWORD = "a long new password"
NEW_PASSWORD_FORM = {"new_password1": PASSWORD, "new_password2": PASSWORD}


def post_new_member(curator, username, role, campaign=None):
    fields = {"campaign": (campaign or curator.member.campaign).pk, "user": username, "role": role}
    return log_in_to_admin(curator).post(reverse("admin:campaigns_member_add"), fields)


def find_link(text):
    """Return the path of the sign-in or password reset link in a page or message."""
    return re.search(r'/(review/welcome|admin/password_reset/confirm)/[^\s"]+', text)[0]


def create_visitor():
    return Client(headers={"Host": "localhost"})


def accept_invitation(link):
    return create_visitor().post(link, NEW_PASSWORD_FORM)


class SmtpHandler(StreamRequestHandler):
    """Accepts every message, except for recipients at rejected.example."""

    def handle(self):
        self.wfile.write(b"220 localhost\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 Continue\r\n")
                content = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.messages.append(email.message_from_bytes(content, policy=email.policy.default))
            self.wfile.write(b"550 Unknown\r\n" if b"@rejected.example" in line else b"250 OK\r\n")


@contextmanager
def serve_smtp():
    """Yield a server on a free port. Its `messages` are those that it has received."""
    with TCPServer(("127.0.0.1", 0), SmtpHandler) as server:
        server.messages = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
