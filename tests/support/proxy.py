"""A loopback relay in front of a test's own database, whose line can be cut in several ways."""

import socket
import threading
import time
from contextlib import suppress


class Proxy:
    def __init__(self, port):
        self.target = port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.links = []
        self.down = False  # new connections are turned away
        self.silent = False  # bytes vanish, and nobody is told
        self.flowing = threading.Event()  # while it is clear, bytes wait, and arrive later
        self.flowing.set()
        self.drop_answer_to = None  # the next request with these bytes reaches the server, and then the line breaks
        threading.Thread(target=self.accept, daemon=True).start()

    def url(self, direct):
        return direct.replace(f":{self.target}/", f":{self.port}/")

    def accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                if self.down:
                    client.close()
                    continue
                try:
                    server = socket.create_connection(("127.0.0.1", self.target))
                except OSError:
                    client.close()
                    continue
                link = {"ends": (client, server), "doomed": False}
                self.links.append(link)
                for source, sink in ((client, server), (server, client)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self.pump, args=(link, source, sink), daemon=True).start()

    def pump(self, link, source, sink):
        is_request = source is link["ends"][0]
        with suppress(OSError), source:
            while data := source.recv(65536):
                if is_request and self.drop_answer_to and self.drop_answer_to in data:
                    link["doomed"], self.drop_answer_to = True, None
                if not is_request and link["doomed"]:
                    break
                while link.get("stalled") and link in self.links:
                    time.sleep(0.01)
                self.flowing.wait()
                if not self.silent:
                    sink.sendall(data)
            hang_up(source)
        hang_up(sink)

    def stall(self):
        """The open connections hang for ever at both ends, and new ones work."""
        for link in self.links:
            link["stalled"] = True

    def cut(self):
        self.down = True
        self.reset()

    def reset(self):
        links, self.links = self.links, []
        for link in links:
            for end in link["ends"]:
                hang_up(end)

    def close(self):
        self.flowing.set()
        hang_up(self.listener)
        self.listener.close()
        self.reset()


def hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
