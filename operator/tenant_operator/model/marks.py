"""How a resource says whose it is: a tag, a DNS record's metadata, or a role assignment's description."""

from collections.abc import Mapping
from typing import NamedTuple

from tenant_operator.api.base import Json
from tenant_operator.api.status import Environment
from tenant_operator.api.status.life import Life

ENVIRONMENT = "tenantoperator-environment"
NAMESPACE = "tenantoperator-namespace"
NAME = "tenantoperator-name"
INPUTS = "tenantoperator-inputs"
STEM = "tenantoperator-stem"
CLAIM = "tenantoperator-claim"
EXTENSION = "tenantoperator-extension"
MADE = "tenantoperator-made"
# Azure DNS silently drops metadata keys that hold anything but letters and digits.
RECORD_ENVIRONMENT = "tenantoperatorenvironment"
SELFTEST = "tenantoperatorselftest"
"""The tag, or a record's metadata key, that names the run of `tenantctl selftest` that made something."""
SELFTEST_PREFIX = "selftest-"
"""With the run's id, the name of its Tenant."""
SELFTEST_INSTALLATION = "(selftest)"
"""On the claim of such a run's environment. No operator can have this id."""


def tags_of(body: Json) -> dict[str, str]:
    """Azure ignores the case of tag keys, and may not return the case that it was given."""
    return {key.lower(): value for key, value in (body.get("tags") or {}).items()}


def metadata_of(body: Json) -> dict[str, str]:
    metadata = (body.get("properties") or {}).get("metadata") or {}
    return {key.lower(): value for key, value in metadata.items()}


def description(environment: str) -> str:
    return f"{ENVIRONMENT}={environment}"


def mark_of(body: Json) -> str | None:
    """The environment that a resource of any kind says it belongs to."""
    key, _, described = str((body.get("properties") or {}).get("description")).partition("=")
    if key == ENVIRONMENT:
        return described
    return tags_of(body).get(ENVIRONMENT) or metadata_of(body).get(RECORD_ENVIRONMENT)


def selftest_of(body: Json) -> str | None:
    return tags_of(body).get(SELFTEST) or metadata_of(body).get(SELFTEST)


def merge_tags(*layers: Mapping[str, str]) -> dict[str, str]:
    """A later layer wins, also where two keys differ only in case."""
    return dict({key.lower(): (key, value) for layer in layers for key, value in layer.items()}.values())


class Mirror(NamedTuple):
    """What the group's tags keep of the claim, for one that must be made again. It takes one tag."""

    seed: str = ""
    server: str = ""
    """Only once a restore has changed it."""
    protected: bool = False

    @classmethod
    def on(cls, group: Json | None) -> "Mirror":
        pairs = (each.partition("=") for each in tags_of(group or {}).get(CLAIM, "").split())
        given = {key: value for key, _, value in pairs}
        return cls(given.get("seed", ""), given.get("server", ""), given.get("protected") == "true")

    @classmethod
    def of(cls, known: Environment) -> "Mirror":
        life = known.life or Life()
        server = known.database_server if life.tried or life.others else ""
        return cls(known.seed or "", server, bool(life.protected))

    def __str__(self) -> str:
        named = [f"{key}={value}" for key, value in (("seed", self.seed), ("server", self.server)) if value]
        return " ".join([*named, f"protected={str(self.protected).lower()}"])
