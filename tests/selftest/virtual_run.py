"""`tenantctl selftest` against the simulated Azure, in virtual time, under the shipped roles."""

import random

from simulation.process import Visitor, Wire
from simulation.world import World
from support.virtual import run as in_virtual_time
from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.cli.selftest import manifests, removal, run
from tenant_operator.cli.selftest.assumptions import Assumption
from tenant_operator.cli.selftest.lab import Lab, Outside, Witness
from tenant_operator.cli.selftest.report import Report
from tenant_operator.core.reads import Config
from tenant_operator.model import marks

RUN = "b2c4d6f8"


class Subscription(World):
    def __init__(self, faults=(), **options):
        super().__init__(**options)
        self.at_first, self.said = self.cloud.inventory(), []
        for name, given in dict(faults).items():
            self.cloud.faults.enable(name, **given)

    def lab(self, quick=False):
        """Each is as a new process would have it."""
        klass = TenantClassSpec.model_validate(self.class_spec)
        placement, visitor = klass.placements[0], Visitor(self.cloud)
        outside = Outside(visitor.probe, visitor.handshake, self.now, random.Random(1))
        azure, config = (
            Witness(Wire(self.cloud, "cli", latency=0.1)),
            Config(marks.SELFTEST_INSTALLATION, self.timing),
        )
        report = Report(RUN, quick, self.said.append)
        return Lab(manifests.class_for(klass, placement), placement, config, azure, outside, report)

    async def selftest(self, quick=False):
        await run.run(lab := self.lab(quick), manifests.IMAGES)
        lab.report.left = await removal.leftovers(lab)
        return lab.report

    async def remove(self):
        await run.remove(lab := self.lab())
        return await removal.leftovers(lab)

    def changes(self):
        now = self.cloud.inventory()
        return sorted(id for id in now.keys() | self.at_first.keys() if now.get(id) != self.at_first.get(id))


def tell(story, **options):
    async def main():
        return await story(Subscription(**options))

    return in_virtual_time(main())


def with_result(report, result):
    return {each.id for each in Assumption if report.finding(each).result == result}
