"""A monitor and an OTLP receiver in one server, on loopback."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(ThreadingHTTPServer):
    """Answers with each of `answers` in turn, and then 200. While `answering` is clear, it keeps callers waiting."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.answers, self.answering = [], [], threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A caller that gave up."""

    @property
    def paths(self):
        return [path for path, _, _ in self.requests]

    def _decoded(self, path, message):
        return [message.FromString(body) for to, _, body in self.requests.copy() if to == path]

    def spans(self):
        """Each with its resource's attributes."""
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

        return [
            (span, attributes(batch.resource))
            for request in self._decoded("/v1/traces", ExportTraceServiceRequest)
            for batch in request.resource_spans
            for scope in batch.scope_spans
            for span in scope.spans
        ]

    def points(self, name):
        """Every exported point of this metric, oldest first, with its own and its resource's attributes."""
        from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

        return [
            (point, attributes(batch.resource) | attributes(point))
            for request in self._decoded("/v1/metrics", ExportMetricsServiceRequest)
            for batch in request.resource_metrics
            for scope in batch.scope_metrics
            for metric in scope.metrics
            if metric.name == name
            for point in getattr(metric, metric.WhichOneof("data")).data_points
        ]

    def latest(self, name, **wanted):
        """The last point whose `cronctl.*` attributes are these."""
        wanted = {f"cronctl.{key}": value for key, value in wanted.items()}
        return next((point for point, its in reversed(self.points(name)) if wanted.items() <= its.items()), None)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        self.server.requests.append((self.path, self.headers, body))
        self.server.answering.wait()
        answer = self.server.answers.pop(0) if self.server.answers else 200
        if isinstance(answer, bytes):
            self.wfile.write(answer)
        else:
            self.send_response(answer, f"for {self.path}")
            self.send_header("Content-Length", "0")
            self.end_headers()

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


def attributes(message):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in message.attributes}
