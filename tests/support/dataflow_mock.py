"""As much of Dataflow's REST API as a batch submission needs, on loopback."""

import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class MockDataflow(ThreadingHTTPServer):
    """Keeps the jobs it is sent, and answers with `state`. `on_submit` may stand in for the workers."""

    def __init__(self, staging):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.jobs = []
        self.state = "JOB_STATE_DONE"
        self.on_submit = lambda job: None
        self.updates = []
        self.workers = ThreadPoolExecutor(1)
        self.flags = [
            "--runner=DataflowRunner",
            "--project=my-project",
            "--region=us-central1",
            "--no_auth",
            f"--dataflow_endpoint=http://localhost:{self.server_port}",
            f"--temp_location={staging}",
            f"--staging_location={staging}",
        ]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        job = self._request()
        self.server.jobs.append(job)
        self.server.work = self.server.workers.submit(self.server.on_submit, job)
        self._answer("JOB_STATE_PENDING")

    def do_GET(self):
        """Answers when the work is over, since Beam would sleep for five seconds after each other answer."""
        self._answer("JOB_STATE_FAILED" if self.server.work.exception() else self.server.state)

    def do_PUT(self):
        self.server.updates.append(self._request())
        self.server.state = "JOB_STATE_CANCELLED"
        self.do_GET()

    def _request(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def _answer(self, state):
        body = json.dumps({"id": f"job-{len(self.server.jobs)}", "currentState": state}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def mock_dataflow(staging):
    with MockDataflow(staging) as server, server.workers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
