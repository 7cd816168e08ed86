"""Render and install the chart."""

import json
from contextlib import contextmanager
from unittest.mock import patch

import yaml

from support.plane import running_plane
from support.shared import ROOT
from tenant_sandbox import control_plane

CHART = ROOT / "charts" / "tenant-operator"
CLIENT_ID = "11111111-2222-3333-4444-555555555555"
TENANT_ID = "66666666-7777-8888-9999-000000000000"
SUBSCRIPTION = "aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee"
CLASS_SPEC = {
    "allowedNamespaces": ["*"],
    "dnsZoneId": (
        f"/subscriptions/{SUBSCRIPTION}/resourceGroups/dns/providers/Microsoft.Network/dnszones/saas.example.com"
    ),
    "placements": [
        {"name": "weu-1", "subscriptionId": SUBSCRIPTION, "location": "westeurope", "maxTenants": 15}
    ],
}


def helm_with(plane, values, *arguments, check=True):
    """Run helm with these values on top of the one that is required."""
    values = {**values, "azure": {"clientId": CLIENT_ID, **values.get("azure", {})}}
    return plane.helm(*arguments, "--values=-", stdin=json.dumps(values), check=check)


WAITING = "--wait", "--set=replicas=0"
"""For a first install with the default class, whose hook needs its CRD established. No pod can run here."""


@contextmanager
def plane_to_wait_on(directory):
    """It has the controllers that let a Deployment without replicas become ready."""
    controllers = "deployment-controller", "replicaset-controller"
    with (
        patch.object(control_plane, "CONTROLLERS", (*control_plane.CONTROLLERS, *controllers)),
        running_plane(directory) as plane,
    ):
        yield plane


def render(plane, values=None, namespace="operators"):
    """The manifests, without the CRDs, which are slow to parse."""
    values = {"crds": {"install": False}, **(values or {})}
    text = helm_with(plane, values, "template", "tenant-operator", CHART, "-n", namespace).stdout
    return [document for document in yaml.safe_load_all(text) if document]


def only(manifests, kind):
    (found,) = [manifest for manifest in manifests if manifest["kind"] == kind]
    return found


def container_environment(manifests):
    (container,) = only(manifests, "Deployment")["spec"]["template"]["spec"]["containers"]
    return {entry["name"]: entry.get("value", entry.get("valueFrom")) for entry in container["env"]}
