"""Who is served, and what a link reaches. Every request goes to a server that the test started on loopback."""

import json
import re
import ssl
import stat
import sys
import time

import numpy as np
import pytest
import trustme

from browsing import STATION, Client, ServerProcess
from readerlab import api
from readerlab.api import InputError
from readerlab.experiment.browser.address import Address
from readerlab.experiment.browser.gate import LARGEST_REQUEST, WITH_A_LINK, WITHOUT_A_LINK
from readerlab.study.responses import readers_of
from support import command, read, small

OPENING = {"station": STATION, "take_over": True, "resume": False}


def token_of(link):
    return link.split("/")[-2]


def test_nothing_is_served_without_a_link(served):
    _, server = served()
    client, wrong = Client(server.links.readers["R1"]), "0" * 48
    assert client.request("").status == client.request("page/reader.js").status == 200
    for path in ["/", "/page/reader.js", "/favicon.ico", f"/{wrong}/", f"/{wrong}/page/reader.js", f"/{wrong}/report"]:
        response = client.request(path)
        assert (response.status, response.content[:22]) == (404, b"This link doesn't work"), path
    assert client.request(f"/{wrong}/open", OPENING).status == 404
    assert client.request(client.address.path.rstrip("/")).getheader("location") == client.address.path[1:]


def test_each_link_reaches_only_its_own_pages(served):
    _, server = served()
    reader, other, manager = map(Client, [*server.links.readers.values(), server.links.manager])
    for path in ["progress", "report", "page/manager.html", "page/site.py", "study.json"]:
        assert reader.request(path).status == 404, path
    assert manager.request("open", OPENING).status == 404
    first = reader.begin().state["images"][0]["name"]
    assert other.begin().request(f"images/{first}").status == 404
    assert reader.request(f"images/{first}").status == 200
    reader.press("left", "return")
    assert reader.request(f"images/{first}").status == 404


@pytest.mark.parametrize("tools", [[], ["window"]])
def test_a_reader_gets_exact_pixels_and_nothing_of_the_truth_or_of_others(served, tools):
    conditions = {"secret-low": {}, "secret-high": {"noise": {"sigma": 20}}}
    study, server = served(conditions=conditions, task={"trials": 4}, display={"tools": tools})
    read(study, "R2", trials=1)
    client, states, headers, names = Client(server.links.readers["R1"]), [], set(), []
    client.open()
    while not (screen := client.state["screen"]).get("last"):
        states.append(client.state)
        if screen["kind"] == "message":
            client.go_on()
            continue
        planned = readers_of(study)["R1"].plan()[len(names) // 2]
        for image, alternative in zip(client.state["images"], planned.shown, strict=True):
            response = client.request(f"images/{image['name']}")
            values = study.images(planned.condition)[planned.trial, alternative]
            wanted = values.astype("<f4") if tools else study.window(planned.condition).grey(values)
            assert response.content == wanted.tobytes()
            headers.add(tuple(header for header in response.getheaders() if header[0] != "date"))
            names.append(image["name"])
        upcoming = client.state["upcoming"]
        prefetched = [client.request(f"images/{image['name']}").content for image in upcoming]
        if client.press("left", "return")["kind"] == "trial":
            assert client.state["images"] == upcoming
            assert prefetched == [client.request(f"images/{image['name']}").content for image in upcoming]
    assert len(set(names)) == 16
    assert all(re.fullmatch(r"[0-9a-f]{32}-[01]", name) for name in names)
    assert len(headers) == 1
    assert ("cache-control", "no-store") in [(name.lower(), value) for name, value in headers.pop()]
    assert not re.search(r'secret-|R2|"(truth|condition|case|shown)"', json.dumps(states))


def test_timed_images_can_be_had_only_while_they_are_shown(served):
    _, server = served(procedure={"duration_ms": 100})
    client = Client(server.links.readers["R1"]).begin()
    assert client.state["images"] == client.state["upcoming"] == []
    client.send(client.input("begin"))
    path = f"images/{client.state['images'][0]['name']}"
    assert client.request(path).status == 200
    client.send(client.input("shown", exposures=[{"frames": 6, "ms": 100}], dropped_frames=0))
    assert client.request(path).status == 404


def test_requests_are_checked_for_origin_size_form_and_rate(served):
    study, server = served()
    link = server.links.readers["R1"]
    client = Client(link).begin()
    answer = {"inputs": [client.key("left"), client.key("return")]}
    for origin in [None, "null", "https://elsewhere.invalid", "http://127.0.0.1:1"]:
        assert client.request("inputs", answer, Origin=origin).status == 403
    assert client.request("", Host="elsewhere.invalid").status == 403
    for body in [b"", b"\xff{", b"[]", {"inputs": [{"kind": "confirm"}]}, {"inputs": [client.key("²")]}]:
        assert client.request("inputs", body).status == 400
    assert Client(link).request("inputs", b" " * (LARGEST_REQUEST + 1)).status == 413
    assert readers_of(study)["R1"].responses() == []

    assert any(client.request("/wrong/").status == 429 for _ in range(20 * WITHOUT_A_LINK.amount))
    assert client.request("").status == 200


def test_a_link_that_asks_too_often_is_slowed_and_no_other(served, monkeypatch):
    monkeypatch.setattr("readerlab.experiment.browser.gate.WITH_A_LINK", type(WITH_A_LINK)(3, 600))
    _, server = served()
    hasty, other = map(Client, server.links.readers.values())
    assert [hasty.request("").status for _ in range(4)] == [200, 200, 200, 429]
    assert other.request("").status == 200


def test_links_last_until_revoked_and_a_new_one_goes_on(served):
    study, server = served()
    client = Client(server.links.readers["R1"]).begin()
    client.press("left", "return")
    assert api.issue_links(study, port=server.port) == server.links
    api.revoke_links(study, "R1", manager=True)
    assert client.request("inputs", {"inputs": []}).status == Client(server.links.manager).request("").status == 404
    assert Client(server.links.readers["R2"]).request("").status == 200

    again = Client(api.issue_links(study, port=server.port).readers["R1"])
    deadline = time.monotonic() + 60
    while again.request("open", OPENING).status != 200:  # The revoked link's sitting closes within a second.
        assert time.monotonic() < deadline
        time.sleep(0.3)
    assert again.begin().state["screen"]["progress"] == "2 / 12"
    with pytest.raises(InputError, match=r"No link was revoked.*R3"):
        api.revoke_links(study, ["R2", "R3"])


def test_withdrawing_erases_a_link_and_the_excluded_are_not_told_why(served):
    study, server = served()
    read(study, "R2", trials=1)
    api.withdraw(study, reader="R1")
    api.exclude(study, reader="R2", reason="asleep")
    assert Client(server.links.readers["R1"]).request("").status == 404
    refused = Client(server.links.readers["R2"]).request("open", OPENING)
    assert refused.status == 503
    assert b"exclu" not in refused.content
    progress = json.loads(Client(server.links.manager).request("progress").content)
    assert "R2 can't go on. Reader 'R2' is excluded" in progress["notes"][0]
    assert api.issue_links(study).readers == {}


def test_the_command_keeps_links_out_of_its_log_and_of_all_that_leaves_the_study(tmp_path):
    study = api.stimuli(small(task={"trials": 3}), tmp_path / "study")
    with ServerProcess(study.path, "--reader", "Dr Ada") as server:
        client = Client(server.links["Dr Ada"]).begin()
        for _ in range(3):
            client.press("left", "return")
        client.request("inputs", b"broken")
        report = Client(server.links["manager"]).request("report").content.decode()
        assert all(words in report for words in ["Dr Ada", "1366 × 768", "front end", "16.7"])
        printed = command("serve", study.path, "--reader", "B", "--links-only", "--port", server.port).stdout
        assert Client(re.search(r"B +(\S+)", printed)[1]).request("").status == 200
        command("serve", study.path, "--revoke", "B")
        server.process.terminate()
        assert (server.process.communicate()[0], server.process.returncode) == ("", 0)
    api.export(study, "csv", tmp_path / "export.csv")
    api.pack(study, tmp_path / "station")
    secrets = [token_of(link).encode() for link in server.links.values()]
    holders = [path for path in tmp_path.rglob("*") if path.is_file() and any(s in path.read_bytes() for s in secrets)]
    assert [path.parent for path in holders] == [study.path / "links"] * 2
    assert sys.platform == "win32" or stat.S_IMODE(holders[0].parent.stat().st_mode) == 0o700
    assert "://" not in repr(api.issue_links(study))


def test_tls(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context()
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(certificate := tmp_path / "certificate.pem")
    issued.private_key_pem.write_to_path(key := tmp_path / "key.pem")
    authority.configure_trust(tls)
    study = api.stimuli(small(), tmp_path / "study")
    with api.serve(study, "R1", port=0, certificate=certificate, key=key) as server:
        assert server.links.readers["R1"].startswith("https://127.0.0.1:")
        assert Client(server.links.readers["R1"], tls).begin().press("left", "return")["progress"] == "2 / 12"
    with pytest.raises(InputError, match="can't be used for TLS"):
        Address(certificate=certificate)


def test_behind_a_reverse_proxy_the_public_origin_is_the_pages_own(tmp_path):
    study = api.stimuli(small(), tmp_path / "study")
    with api.serve(study, "R1", port=0, public_url="https://lab.invalid/reading/") as server:
        token = token_of(server.links.readers["R1"])
        assert server.links.readers["R1"] == f"https://lab.invalid/reading/{token}/"
        client = Client(f"http://127.0.0.1:{server.port}/{token}/")
        assert client.request("open", OPENING, Origin="https://lab.invalid").status == 200
        assert client.request("open", OPENING, Origin="https://lab.invalid", Host="lab.invalid").status == 200


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"host": "0.0.0.0"}, "needs TLS"),
        ({"host": ""}, "needs TLS"),
        ({"host": "lab.invalid", "public_url": "https://lab.invalid"}, "needs TLS"),
        ({"public_url": "http://lab.invalid"}, "must be an https address"),
        ({"public_url": "https://lab.invalid:port"}, "must be an https address"),
        ({"port": 70000}, "from 0 to 65535"),
    ],
)
def test_an_unsafe_address_is_refused_before_anything_listens(options, words):
    with pytest.raises(InputError, match=words):
        Address(**options)


def test_what_cannot_be_served_is_refused(served, tmp_path):
    study, server = served()
    with pytest.raises(InputError, match=f"port {server.port}: Address already in use"):
        api.serve(study, port=server.port)
    with pytest.raises(InputError, match="has a reader 'R1'"):
        api.issue_links(study, "r-01")
    for name, changes in {
        "browser = false": {"procedure": {"browser": False}},
        "calibrated": {"display": {"calibration": "gsdf"}},
    }.items():
        with pytest.raises(InputError, match=name):
            api.serve(api.stimuli(small(**changes), tmp_path / name), port=0)


def test_a_pilot_and_a_packed_station_can_be_served_with_plugins(tmp_path):
    plugins = {"flat": lambda images: np.full_like(images, 5000)}
    protocol = small(process=[{"kind": "plugin", "name": "flat"}], display={"tools": ["window"]})
    study = api.stimuli(protocol, tmp_path / "study", plugins=plugins)
    with api.serve(study, "me", pilot=True, port=0, plugins=plugins) as server:
        client = Client(server.links.readers["me"]).begin()
        assert set(np.frombuffer(client.request(f"images/{client.state['upcoming'][0]['name']}").content, "<f4")) == {
            5000
        }
        client.press("left", "return")
    assert readers_of(study) == {}
    assert readers_of(study, pilot=True)["me"].responses()[0].details["new_images"]

    api.pack(study, tmp_path / "station")
    with api.serve(tmp_path / "station", "R1", port=0) as server:
        Client(server.links.readers["R1"]).begin().press("right", "return")
    api.merge(study, tmp_path / "station")
    assert readers_of(study)["R1"].totals() == (1, 12)
