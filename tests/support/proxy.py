"""A real nginx that ends TLS in front of gateways, and sends each request to the next one."""

import ssl
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import trustme

from contextloop._local.process import free_ports
from tests.support.kafka import PATIENCE
from tests.support.programs import server

_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
  access_log off;
  {temporary}
  upstream gateways {{ {servers} }}
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate server.pem;
    ssl_certificate_key server.pem;
    add_header X-Replica $upstream_addr always;
    location / {{
      proxy_pass http://gateways;
      proxy_http_version 1.1;
      proxy_set_header Host $http_host;
    }}
  }}
}}
"""


@dataclass
class Proxy:
    """Each of its answers names the gateway that gave it, in `X-Replica`."""

    url: str
    ca_file: Path

    def http(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        trust = ssl.create_default_context(cafile=self.ca_file)
        return httpx.Client(
            base_url=self.url, headers=headers, verify=trust, timeout=PATIENCE, trust_env=False
        )


@contextmanager
def tls_proxy(gateways, directory):
    (port,), authority = free_ports(1), trustme.CA()
    directory.mkdir(parents=True, exist_ok=True)
    authority.cert_pem.write_to_path(directory / "ca.pem")
    certificate = authority.issue_cert("localhost", "127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(directory / "server.pem")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    config = _CONFIG.format(
        port=port,
        servers=" ".join(f"server 127.0.0.1:{gateway.port} max_fails=0;" for gateway in gateways),
        temporary=" ".join(f"{kind}_temp_path {kind};" for kind in kinds),
    )
    (directory / "nginx.conf").write_text(config)
    with server("nginx", ["-p", directory, "-c", directory / "nginx.conf", "-e", "stderr"], port, directory):
        yield Proxy(f"https://localhost:{port}", directory / "ca.pem")
