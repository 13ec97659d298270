"""A client of a running service, and load for it."""

import json
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException

from prometheus_client.parser import text_string_to_metric_families


@dataclass(frozen=True)
class Live:
    port: int

    def connect(self):
        return HTTPConnection("127.0.0.1", self.port, timeout=150)

    def call(self, path, body=None, connection=None):
        """The status and the body. The status is 0 if the connection failed."""
        if connection is None:
            with closing(self.connect()) as fresh:
                return self.call(path, body, fresh)
        try:
            connection.request("GET" if body is None else "POST", path, body)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except (OSError, HTTPException) as error:
            connection.close()
            return 0, repr(error)

    def is_ready(self):
        return self.call("/readyz")[0] == 200

    def translate(self, text, target, source="en", connection=None):
        """The status, and the texts or the error."""
        body = json.dumps({"text": text, "target": target, "source": source})
        status, answer = self.call("/v1/translate", body, connection)
        return status, [
            each["text"] for each in json.loads(answer)["translations"]
        ] if status == 200 else answer

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.call("/metrics")[1])
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    @contextmanager
    def load(self, texts, target, clients):
        """Ask for `texts` in turn until the block ends. Yields a growing list of (text, status, answer)."""
        answers, stop = [], threading.Event()

        def client(turn):
            with closing(self.connect()) as connection:
                while not stop.wait(0.01):
                    text = texts[(turn := turn + clients) % len(texts)]
                    answers.append((text, *self.translate(text, target, connection=connection)))

        threads = [threading.Thread(target=client, args=(turn,)) for turn in range(clients)]
        for thread in threads:
            thread.start()
        try:
            yield answers
        finally:
            stop.set()
            for thread in threads:
                thread.join()
