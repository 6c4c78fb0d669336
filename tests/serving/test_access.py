"""Who is answered.

Every connection here is to the test's own server; only headers speak of other places.
"""

import subprocess
import sys

import pytest

import ridgepole as rp

TOKEN = "a-long-and-secret-token"


@pytest.fixture(scope="module")
def client(serving, runner):
    with serving(runner) as client:
        yield client


def test_another_host_name_is_refused(client):
    for path in ("/", "/health", "/model"):
        assert client.send(path, Host="rebound.example:8000").status == 400
    assert client.send("/model", Host="localhost.example").status == 400
    assert {
        client.send("/model", Host=name).status
        for name in ("localhost:8000", "127.0.0.1", "[::1]:80")
    } == {200}


def test_other_sites_can_neither_post_nor_read(client, house):
    body, own = {"rows": [house]}, client.url.rstrip("/")
    for kind in (
        "text/plain",
        "application/x-www-form-urlencoded",
        "multipart/form-data; boundary=application/json",
    ):
        assert client.send("/predict", body, Content_Type=kind).status == 415
    for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
        assert client.send("/predict", body, Origin=origin).status == 403
        asked = client.send(
            "/predict", method="OPTIONS", Origin=origin, Access_Control_Request_Method="POST"
        )
        assert "Access-Control-Allow-Origin" not in asked.headers
    assert client.send("/predict", body, Origin=own).status == 200
    assert (
        client.send(
            "/predict", body, Origin="https://proxy.example", Sec_Fetch_Site="same-origin"
        ).status
        == 200
    )


def test_without_a_token_another_machine_is_refused_however_the_app_is_run(serving, runner, client):
    afar = {
        "X_Forwarded_For": "192.0.2.1"
    }  # which uvicorn takes for the peer's address, from a proxy on this machine
    assert "RIDGEPOLE_TOKEN" in client.send("/model", **afar).json["error"]
    with serving(runner, public=True) as other:
        assert other.send("/model", Host="values.example", **afar).status == 200


def test_a_token_guards_all_that_is_the_models(serving, runner, house, monkeypatch):
    monkeypatch.setenv("RIDGEPOLE_TOKEN", TOKEN)
    with serving(runner) as client:
        for path in ("/predict", "/explain", "/model", "/openapi.json"):
            body = {"rows": [house]} if path in ("/predict", "/explain") else None
            for wrong in ("", "Bearer", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "Bearer é"):
                found = client.send(f"{path}", body, Authorization=wrong)
                assert (found.status, found.headers["WWW-Authenticate"]) == (401, "Bearer")
            assert (
                client.send(
                    path, body, Authorization=f"Bearer {TOKEN}", Host="values.example"
                ).status
                == 200
            )
        for path in ("/", "/health"):
            assert client.send(path).status == 200 and b"Birch" not in client.send(path).body


def test_named_hosts_and_origins_are_let_in(serving, runner, house):
    site, key = "https://shop.example", {"Authorization": f"Bearer {TOKEN}"}
    with serving(runner, token=TOKEN, hosts=["values.example"], origins=[site + "/"]) as client:
        assert [
            client.send("/health", Host=name).status for name in ("values.example", "other.example")
        ] == [200, 400]
        asking = {
            "Access_Control_Request_Method": "POST",
            "Access_Control_Request_Headers": "authorization,content-type",
        }
        assert client.send("/predict", method="OPTIONS", Origin=site, **asking).status == 200
        found = client.send(
            "/predict", {"rows": [house]}, Origin=site, Sec_Fetch_Site="cross-site", **key
        )
        assert (found.status, found.headers["Access-Control-Allow-Origin"]) == (200, site)
        assert (
            client.send("/predict", {"rows": [house]}, Origin="https://other.example", **key).status
            == 403
        )


def test_only_the_pages_own_files_are_sent(client):
    assert "default-src 'none'" in client.send("/").headers["Content-Security-Policy"]
    for path in ("/page/../app.py", "/page/%2e%2e/app.py", "/page/", "/docs"):
        assert client.send(path).status == 404
    assert "POST /predict" in client.send("/predict").json["error"]


def test_the_command_refuses_what_it_cannot_do(cli, client, runner):
    runner.save("model")
    assert "RIDGEPOLE_TOKEN" in cli("serve model --host 0.0.0.0", code=2).stderr
    assert "Choose another --port" in cli(f"serve model --port {client.port}", code=1).stderr
    assert "Cannot read the model" in cli("serve absent --port 0", code=1).stderr
    assert "There is no file" in cli("serve model --port 0 --comparables absent.csv", code=1).stderr
    assert "https://example.com" in cli("serve model --port 0 --allow-origin *", code=2).stderr
    assert "no port" in cli("serve model --port 0 --allow-host a.example:80", code=2).stderr
    with pytest.raises(rp.RidgepoleError, match="no model yet"):
        rp.serve(rp.Runner(), port=0)


def test_without_the_extra_it_says_how_to_install_it_and_help_needs_nothing():
    script = (
        "import sys; sys.modules['starlette'] = sys.modules['numpy'] = None; "
        "from ridgepole.cli import main\n"
        "main(['serve', '--help'], standalone_mode=False); main(['serve', 'model'])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (
        "--comparables" in done.stdout and "[serve] extra" in done.stderr and done.returncode == 1
    )
