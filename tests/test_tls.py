from contextlib import closing

import certifi
import pytest

from foveate.settings.schema import Outputs
from foveate.sinks.broker import Login
from tests.servers import Mosquitto, certificate, free_port, program


def test_mqtts_trusts_certifis_roots_where_python_knows_of_none_unless_an_authority_is_given(tmp_path, monkeypatch):
    def connect(**outputs):
        login = Login(Outputs(mqtt=f"mqtts://127.0.0.1:{port}", **outputs))
        login.connect(login.client()).disconnect()

    program("mosquitto")
    (tmp_path / "other").mkdir()
    root, other, port = certificate(tmp_path), certificate(tmp_path / "other"), free_port()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with closing(Mosquitto(tmp_path)) as broker:
        files = f"certfile {root}", f"keyfile {tmp_path / 'key.pem'}"
        broker.start(f"listener {port} 127.0.0.1", "allow_anonymous true", *files)
        with pytest.raises(ConnectionError, match="certificate"):
            connect()
        monkeypatch.setattr(certifi, "where", lambda: str(root))
        connect()
        with pytest.raises(ConnectionError, match="certificate"):
            connect(mqtt_ca=other)
