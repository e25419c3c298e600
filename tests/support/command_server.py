"""Runs `spadework` commands in forks of one process, which saves the two seconds that each takes to import Django.

Each line of input is a JSON list of arguments. Each line of output is `[exit status, stdout, stderr]`.
"""

import gc
import json
import os
import sys
import tempfile

import django

from ops.cli import main


def serve_commands():
    os.environ["DJANGO_SETTINGS_MODULE"] = "backend.settings"
    django.setup()
    gc.freeze()  # so that a child does not scan the imported modules when it exits
    for line in sys.stdin:
        with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
            process_id = os.fork()
            if process_id == 0:
                os.dup2(stdout.fileno(), sys.stdout.fileno())
                os.dup2(stderr.fileno(), sys.stderr.fileno())
                sys.argv = ["spadework", *json.loads(line)]
                sys.exit(main())
            _, wait_status = os.waitpid(process_id, 0)
            stdout.seek(0)
            stderr.seek(0)
            print(json.dumps([os.waitstatus_to_exitcode(wait_status), stdout.read(), stderr.read()]), flush=True)


if __name__ == "__main__":
    serve_commands()
