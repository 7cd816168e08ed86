import psutil
import pytest

from support.plane import eventually, eventually_sync
from tenant_sandbox.control_plane import ControlPlane, free_ports
from tenant_sandbox.errors import SandboxError


def test_every_port_is_on_loopback(control_plane):
    listening = {
        connection.laddr.ip
        for child in control_plane.aio.children.values()
        for connection in psutil.Process(child.pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == {"127.0.0.1"}


def test_a_dependent_goes_with_its_owner(control_plane, namespace):
    maps = f"/api/v1/namespaces/{namespace}/configmaps"
    owner = control_plane.request("POST", maps, {"metadata": {"name": "owner"}})
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]}
    control_plane.request("POST", maps, {"metadata": {"name": "owned", "ownerReferences": [reference]}})
    control_plane.request("DELETE", f"{maps}/owner")
    eventually_sync(lambda: control_plane.request("GET", f"{maps}/owned") is None)


def test_a_failed_command_raises_with_its_message(control_plane):
    with pytest.raises(SandboxError, match=r'kubectl get secret nothing.*"nothing" not found'):
        control_plane.kubectl("get", "secret", "nothing")


async def test_a_rotated_token_replaces_and_revokes_the_last(control_plane, namespace):
    control_plane.kubectl("create", "serviceaccount", "robot", "-n", namespace)
    login = control_plane.login(namespace, "robot")
    first = login.token_file.read_text()
    await login.rotate()

    def accepted(token):
        review = {"spec": {"token": token}}
        reply = control_plane.request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review)
        return reply["status"].get("authenticated", False)

    await eventually(lambda: not accepted(first))
    as_robot = f"--kubeconfig={login.kubeconfig}"
    assert f"{namespace}:robot" in control_plane.kubectl(as_robot, "auth", "whoami").stdout
    assert "forbidden" in control_plane.kubectl(as_robot, "get", "secrets", check=False).stderr


@pytest.mark.long
async def test_it_moves_off_a_taken_port_and_keeps_port_and_data_over_a_restart(
    control_plane, tmp_path, monkeypatch
):
    offers = [free_ports(3), [control_plane.aio.port, *free_ports(2)]]
    monkeypatch.setattr("tenant_sandbox.control_plane.free_ports", lambda _: offers.pop())
    async with ControlPlane(tmp_path, controllers=False) as plane:
        url = plane.url
        assert url != control_plane.url
        await plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": "kept"}})
        await plane.restart_api_server()
        assert plane.url == url
        assert await plane.request("GET", "/api/v1/namespaces/kept")
    assert all(child.returncode is not None for child in plane.children.values())
