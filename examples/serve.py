"""Answer JSON with house prices and their intervals, on this machine only.

    python examples/serve.py --port 8000
    curl localhost:8000 -d '{"area": 70, "town": "Ely", "listed": "2024-03-01"}'

A model takes the parsed body as it is: one record, a list of records or a dict of lists. Python's
own server keeps the example short; use a real one in production.
"""

import argparse
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd

import skstump


def fit_prices() -> skstump.BreimanForestRegressor:
    """Fit made-up sales. A real service would call `skstump.load` instead."""
    rng = np.random.default_rng(0)
    homes = pd.DataFrame(
        {
            "area": rng.uniform(30, 200, 1000),
            "town": rng.choice(["Bath", "Ely", "York"], 1000),
            "listed": pd.date_range("2024-01-01", periods=1000, freq="8h"),
        }
    )
    price = homes.area * homes.town.map({"Bath": 5, "Ely": 3, "York": 4}) + rng.normal(0, 20, 1000)
    homes.loc[:49, "listed"] = None  # so a request may leave this key out
    return skstump.BreimanForestRegressor(200, max_features=None, n_jobs=1).fit(homes, price)


def answer(model: skstump.BreimanForestRegressor, rows: object) -> dict:
    return {"price": model.predict(rows).tolist(), "range": model.predict_interval(rows).tolist()}


class Handler(BaseHTTPRequestHandler):
    model: skstump.BreimanForestRegressor

    def do_POST(self) -> None:
        try:
            rows = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            status, reply = 200, answer(self.model, rows)
        except (TypeError, ValueError) as error:  # its message names the key at fault
            status, reply = 400, {"error": str(error)}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free port")
    port = parser.parse_args().port
    Handler.model = fit_prices()
    answer(Handler.model, {"area": 70, "town": "Ely"})  # loads the kernels before any request
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        print(f"Listening on 127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
