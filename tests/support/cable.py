"""A TCP link between two ports on loopback, which can be cut and mended."""

import socket
import threading
from contextlib import suppress


class Cable:
    def __init__(self, to_port):
        self.is_cut = False
        self._to_port = to_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                far = socket.create_connection(("127.0.0.1", self._to_port))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target):
        with source, suppress(OSError):
            while (data := source.recv(2**16)) and not self.is_cut:
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
