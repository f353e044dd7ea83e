"""The manual's service, as a process of its own on 127.0.0.1."""

import http.client
import json
import re
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import fastclf
from tests.fastclf.pipelines import fitted, table

PAGE = Path(__file__).parents[2] / "docs" / "serving.md"


def test_it_answers_records_and_names_their_faults(tmp_path):
    (code,) = re.findall(r'(?s)```python title="service.py"\n(.*?)```', PAGE.read_text(encoding="utf-8"))
    (tmp_path / "service.py").write_text(code)
    fastclf.save(fitted(), tmp_path / "model.fclf")
    rows = table(1, 20)[0]
    records = json.loads(rows.to_json(orient="records"))
    # The socket listens before the server starts, so a request waits for it.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        sockets = f"[socket.socket(fileno={listener.fileno()})]"
        start = f"import socket, uvicorn; uvicorn.Server(uvicorn.Config('service:app')).run({sockets})"
        server = subprocess.Popen([sys.executable, "-c", start], cwd=tmp_path, pass_fds=[listener.fileno()])
        port = listener.getsockname()[1]

    def post(record):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
            connection.request("POST", "/predict", json.dumps(record), {"Content-Type": "application/json"})
            reply = connection.getresponse()
            return reply.status, json.load(reply)

    try:
        assert list(map(post, records)) == [(200, {"prediction": label}) for label in fitted().predict(rows)]
        status, body = post(records[0] | {"age": "old"})
        assert status == 422 and "'age' of X is 'old'" in body["detail"]
    finally:
        server.terminate()
        server.wait()
