"""The annotations through which people talk to the operator."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from tenant_operator.api.base import GROUP
from tenant_operator.api.extensions import NAME
from tenant_operator.model.site import ENVIRONMENT_ID

RETRY = f"{GROUP}/retry"
UPDATE_NOW = f"{GROUP}/update-now"
ADOPT = f"{GROUP}/adopt"
ABANDON = f"{GROUP}/abandon"
REDEPLOY = f"{GROUP}/redeploy"
ACCEPT_LOSS = f"{GROUP}/accept-loss"
ACCEPT_VALUES = f"{GROUP}/accept-values"
CONFIRM_STATE = f"{GROUP}/confirm-state"
WAIVE_EXPORT = f"{GROUP}/waive-export"
RETIRE_EXTENSION = f"{GROUP}/retire-extension"
SERVER = f"{GROUP}/server"
ZONE = f"{GROUP}/dns-zone"
"""Written with the finalizer, so that a cleanup needs neither the status nor the class."""

_FORMS = {
    RETRY: (re.compile(".+", re.DOTALL), "any new token"),
    UPDATE_NOW: (re.compile(".+", re.DOTALL), "any new token"),
    ADOPT: (
        re.compile(ENVIRONMENT_ID.pattern + ":[1-9][0-9]{0,8}"),
        "<environmentId>:<number>, as in status.hold.adopt",
    ),
    ABANDON: (ENVIRONMENT_ID, "the environment's id"),
    REDEPLOY: (re.compile("[-a-z0-9]+(,[-a-z0-9]+)*:.+", re.DOTALL), "<stage>[,<stage>]:<any new token>"),
    ACCEPT_LOSS: (re.compile(r"\S+"), "the value of status.hold.acceptLoss"),
    ACCEPT_VALUES: (re.compile("[0-9a-f]{12}"), "the value of status.hold.acceptValues"),
    CONFIRM_STATE: (re.compile("[0-9a-f]{12}"), "the value of status.hold.confirmState"),
    WAIVE_EXPORT: (
        re.compile(ENVIRONMENT_ID.pattern + ":[0-9]{1,9}"),
        "the value of status.hold.waiveExport",
    ),
    RETIRE_EXTENSION: (
        re.compile(f"{NAME}:{ENVIRONMENT_ID.pattern}:.+", re.DOTALL),
        "<extension>:<environmentId>:<any new token>",
    ),
    SERVER: (re.compile("[a-z0-9][-a-z0-9]{2,62}"), "the name of a PostgreSQL server"),
    ZONE: (
        re.compile(
            r"(?i)/subscriptions/[-\w]+/resourceGroups/[-\w.()]+/providers/Microsoft\.Network/dnszones/[-\w.]+"
        ),
        "a DNS zone's id, and only by the operator",
    ),
}


@dataclass(frozen=True, slots=True)
class Annotations:
    values: Mapping[str, str]
    """Those that are well formed."""
    complaints: tuple[str, ...]

    @classmethod
    def read(cls, given: Mapping[str, str]) -> "Annotations":
        values, complaints = {}, []
        for key, value in given.items():
            if key not in _FORMS:
                if key.startswith(f"{GROUP}/"):
                    names = ", ".join(each.partition("/")[2] for each in _FORMS if each != ZONE)
                    complaints.append(f"{key} is ignored: only {names} exist.")
            elif _FORMS[key][0].fullmatch(value.strip()):
                values[key] = value.strip()
            else:
                complaints.append(f"{key} is ignored: write {_FORMS[key][1]}, not {value[:64]!r}.")
        return cls(values, tuple(sorted(complaints)))
