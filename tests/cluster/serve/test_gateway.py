import gc
import socket
import struct
from urllib.parse import urlsplit

from uvicorn.protocols.http.auto import AutoHTTPProtocol

from manyway.cluster.serve.gateway import free_reset_connections
from web_server import serve, until, write_model


def test_a_connection_that_is_reset_after_its_answer_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(AutoHTTPProtocol, "connection_lost", AutoHTTPProtocol.connection_lost)  # to undo it
    free_reset_connections()

    def connections():
        gc.collect()
        return sum(type(each) is AutoHTTPProtocol for each in gc.get_objects())

    with serve(write_model(tmp_path / "model"), keep_alive=600) as server:
        before = connections()
        for _ in range(20):
            with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as client:
                client.sendall(b"GET /healthz HTTP/1.1\r\nHost: here\r\n\r\n")
                answer = b""
                while not answer.endswith(b"}"):
                    answer += client.recv(4096)
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        until(lambda: connections() <= before, seconds=10)
