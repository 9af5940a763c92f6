"""The hosts' way to the S3 server, which listens on loopback. It can go silent, and it sees each write begin."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, address, server_port):
        self.listener = socket.create_server(address)
        self.server_port = server_port
        self.flowing = threading.Event()
        self.flowing.set()
        self.on_write = lambda: None
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            client, _ = self.listener.accept()
            with suppress(OSError):
                server = socket.create_connection(("127.0.0.1", self.server_port))
                for ends in ((client, server), (server, client)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target):
        with suppress(OSError):
            while content := source.recv(2**18):
                self.flowing.wait()
                if content.startswith((b"PUT /", b"POST /", b"DELETE /")):
                    self.on_write()
                target.sendall(content)
        with suppress(OSError):
            target.shutdown(socket.SHUT_WR)
