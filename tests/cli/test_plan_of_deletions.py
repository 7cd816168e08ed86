"""What `plan --delete` says would go, held against what Azure has."""

from cli.test_extension_stories import plan, same
from protocol.story import CERTIFICATE, brisk_story


async def certificates_that_go(w):
    acme = await w.onboard(deletionPolicy="Delete")
    forecast = (await plan(w, same(acme), delete=True))["acme"]
    listed = [each for each in forecast.goes if each.startswith("managedCertificates/")]
    assert listed == ["/".join(each.split("/")[-2:]) for each in w.existing(CERTIFICATE)]
    return listed


@brisk_story(cells=1)
async def test_a_tenant_with_its_cells_certificate_loses_none(w):
    assert await certificates_that_go(w) == []


@brisk_story(cells=1, wildcard=False)
async def test_a_shared_tenant_with_a_certificate_of_its_own_loses_that(w):
    assert len(await certificates_that_go(w)) == 1
