"""The serving example, run as a user would run it, and asked over loopback."""

import http.client
import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "examples" / "serve.py"


@pytest.fixture
def post(child_environment):
    command = [sys.executable, SCRIPT, "--port", "0"]
    with subprocess.Popen(command, env=child_environment, stdout=subprocess.PIPE) as server:

        def post(body):
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
                connection.request("POST", "/", json.dumps(body))
                response = connection.getresponse()
                return response.status, json.load(response)

        try:
            port = int(server.stdout.readline().rpartition(b":")[2])
            yield post
        finally:
            server.terminate()


def test_the_server_answers_records_and_names_a_bad_key(post):
    home = {"town": "Ely", "area": 100, "listed": "2024-03-01", "agent": "ignored"}
    status, reply = post(home)
    (price,), ((low, high),) = reply["price"], reply["range"]
    assert status == 200 and price == pytest.approx(300, abs=30) and low < price < high
    assert post([home, {"area": 100, "town": "Bath"}])[1]["price"] == [
        price,
        pytest.approx(500, abs=50),
    ]
    assert post({key: [value] for key, value in home.items()}) == (200, reply)
    for body, key in ({"town": "Ely"}, "area"), (home | {"listed": "March"}, "listed"):
        status, reply = post(body)
        assert status == 400 and key in reply["error"]
    for body in None, 3, "text", [], {}, [home, 1]:
        assert post(body)[0] == 400
