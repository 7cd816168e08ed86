"""Taking away the domains that the spec names no more: their hostnames, then their certificates.

A hostname is ours to remove only if its certificate is noted as a part, so one that was added by hand stays.
"""

from collections.abc import Sequence

from tenant_operator.core import proofs
from tenant_operator.core.run import Run
from tenant_operator.core.upkeep.domains import errands
from tenant_operator.core.verdicts import Verdict
from tenant_operator.model import errors
from tenant_operator.model.domains import Binding
from tenant_operator.model.resource import Resource, at, state_of

ERRAND = "retire-domains"


def retire(run: Run, former: Sequence[Resource]) -> Verdict:
    reads, journal, effects = run
    if not former:
        journal.upkeep.end_errand(ERRAND)
        return None
    domains, errand = proofs.domains_of(journal.blueprint), journal.upkeep.start_errand(ERRAND)
    reads.gather(domains.app, *former)
    hostnames = [name for name in domains.bindings(reads) if domains.certificate(name) in former]
    left = {each: body for each in former if (body := reads.get(each))}
    stop = None
    if hostnames:
        stop = errands.change_hostnames(run, ERRAND, dict.fromkeys(hostnames, Binding.ABSENT))
    elif due := [each for each, body in left.items() if state_of(body) != "Deleting"]:
        stop = errands.send(run, ERRAND, "DELETE", due[0])
        if errands.is_sent(run, ERRAND):
            name = at(left[due[0]], "properties", "subjectName")
            effects.tell("Normal", "DomainRemoved", f"{name} is not in spec.domains, and is off the app.")
    # What was only just asked for may not show yet, and once it is forgotten nothing would remove it.
    elif not left and reads.now >= max(
        errand.since + reads.timing.fence, journal.status.quiet_at or reads.now
    ):
        for each in former:
            journal.forget_part(each)
        journal.upkeep.end_errand(ERRAND)
    if errand.error and errand != journal.upkeep.errand(ERRAND) and errand.attempts == errands.QUICK_TRIES:
        message = f"A domain has left the spec, and Azure keeps it: {errors.describe(errand.error)}."
        effects.tell("Warning", "DomainNotRetired", message)
    return stop
