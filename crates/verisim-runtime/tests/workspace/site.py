"""Serves `files` on loopback, with TLS to whoever starts with it, and lists each request in `log`.

It is also a proxy that leads every name to itself, git's servers, and an echo of the Authorization header.
"""

import base64
import gzip
import http.server
import os
import socket
import ssl
import subprocess
import urllib.parse

tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("cert.pem", "key.pem")


class Server(http.server.ThreadingHTTPServer):
    def finish_request(self, peer, address):
        first = peer.recv(1, socket.MSG_PEEK)
        if first == b"0":
            options = ["--inetd", "--export-all", "--enable=receive-pack", "--base-path=" + os.path.abspath("files")]
            subprocess.run(["git", "daemon", *options], check=False, stdin=peer, stdout=peer)
            return
        if first == bytes([22]):
            peer = tls.wrap_socket(peer, server_side=True)
        Handler(peer, address, self, directory="files")


class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_CONNECT(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.server.finish_request(self.connection, self.client_address)
        self.close_connection = True

    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        self.path = url.path
        body = self.read_body()
        login = self.headers.get("Authorization", "")
        if login.startswith("Basic "):
            login = base64.b64decode(login[6:]).decode()
        host = self.headers["Host"].split(":")[0]
        with open("log", "a") as log:
            print(f"{self.command} {host}{url.path} {login}".strip(), file=log)

        if ".git/" in url.path:
            self.git(url, body)
        elif url.path.startswith("/echo/"):
            self.echo(url.path.removeprefix("/echo/"))
        elif url.path == "/redirect":
            self.answer(b"", {"Location": url.query}, 302)
        elif self.command == "GET":
            super().do_GET()
        elif self.command == "HEAD":
            super().do_HEAD()
        else:
            self.answer(b"took %d" % len(body))

    do_HEAD = do_POST = do_PUT = do_DELETE = do_GET

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def answer(self, body, headers=None, status=200):
        self.send_response(status)
        for name, value in ((headers or {}) | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def echo(self, how):
        login = self.headers["Authorization"]
        if how == "chunks":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            for letter in login.encode():
                self.wfile.write(b"1\r\n%c\r\n" % letter)
            self.wfile.write(b"0\r\nEcho: %s\r\n\r\n" % login.encode())
        elif how == "header":
            self.answer(b"", {"Echo": login})
        elif how == "body":
            self.answer(login.encode())
        else:
            self.answer(gzip.compress(login.encode()), {"Content-Encoding": how})

    def git(self, url, body):
        variables = {
            "GIT_PROJECT_ROOT": os.path.abspath("files"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "test",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], check=False, input=body, env=os.environ | variables, capture_output=True
        )
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        self.answer(content, dict(line.split(": ", 1) for line in head.decode().splitlines()))


server = Server(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
