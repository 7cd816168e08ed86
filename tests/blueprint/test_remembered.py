"""A blueprint that is used again must be the one that would be worked out anew."""

from dataclasses import replace

import pytest

from tenant_operator.api.tenant import Tenant
from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.blueprint.resolve import TenantResolver, remembering_builder
from tenant_operator.model.site import Site

SUBSCRIPTION = "00000000-0000-0000-0000-000000000001"
ZONE = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/dns/providers/Microsoft.Network/dnsZones/example.com"
SITE = Site("bcdfghjk", "acme", SUBSCRIPTION, "westeurope", ZONE, "server")


def blueprint(builder, name="acme", image="1", tag="a", class_tag="a", site=SITE, cloud="AzurePublicCloud"):
    """Of an earlier spec, which has no tags: it gets those of the present one."""
    earlier = {"metadata": {"namespace": "default", "name": name}, "spec": {"app": {"image": f"app:{image}"}}}
    tenant = Tenant.model_validate(earlier | {"spec": {"app": {"image": "app:9"}, "tags": {"own": tag}}})
    placement = {"name": "west", "subscriptionId": SUBSCRIPTION, "location": "westeurope"}
    klass = TenantClassSpec.model_validate(
        {
            "dnsZoneId": ZONE,
            "allowedNamespaces": ["default"],
            "placements": [placement],
            "tags": {"shared": class_tag},
        }
    )
    return TenantResolver(tenant, klass, cloud, builder).blueprint_of(
        site, Tenant.model_validate(earlier).spec
    )


@pytest.mark.parametrize(
    "change",
    [
        {"name": "bolt"},
        {"image": "2"},
        {"tag": "b"},
        {"class_tag": "b"},
        {"site": replace(SITE, server_name="restored")},
        {"cloud": "AzureChinaCloud"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_blueprint_is_used_again_only_while_all_its_inputs_are_equal(change):
    builder = remembering_builder()
    first = blueprint(builder)
    assert blueprint(builder, **change) is not first
    assert blueprint(builder) is first
