"""The throw-away Tenant, and the part of the user's class that it lives under."""

from dataclasses import dataclass, replace
from importlib.resources import files

from tenant_operator.api.base import API_VERSION, Json
from tenant_operator.api.tenant_class import Placement, TenantClassSpec
from tenant_operator.blueprint.inputs import DEFAULT_VERSION

IMAGES = "mcr.microsoft.com/azurelinux/base/python:3", "mcr.microsoft.com/azurelinux/base/python:3.12"
PROGRAM = "SELFTEST_PROGRAM"
EXTENSION = "pgcrypto"
NEW_YEAR = "0 0 1 1 *"


def arguments(seconds: int = 0) -> list[str]:
    """Its spaces show that no shell has split them."""
    return ["write and wait", str(seconds)]


def class_for(klass: TenantClassSpec, placement: Placement) -> TenantClassSpec:
    """Where to build and how it must look there. Whatever would wait, limit or tell somebody is left out."""
    had = klass.to_json()
    kept = {
        key: had[key] for key in ("dnsZoneId", "registry", "logs", "databaseAdminGroup", "tags") if key in had
    }
    own = {
        "allowedNamespaces": ["*"],
        "placements": [placement.to_json()],
        "cleanup": {"disposableResourceTypes": list(klass.cleanup.disposable_resource_types)},
        "updates": {"gather": "0s"},
    }
    return TenantClassSpec.model_validate(kept | own)


@dataclass(frozen=True)
class Spec:
    """What the steps edit."""

    image: str
    is_shared: bool
    extensions: tuple[str, ...] = (EXTENSION,)
    state: str = "Active"
    retention: int = 7
    version: int = DEFAULT_VERSION - 1

    def updated(self, image: str) -> "Spec":
        return replace(self, image=image, extensions=())

    def to_json(self) -> Json:
        program = files(__package__).joinpath("app.py").read_text(encoding="utf-8")
        return {
            "isolation": "Shared" if self.is_shared else "Dedicated",
            "state": self.state,
            # What a failed onboarding has made can still show why it failed.
            "onFailure": "Keep",
            "timeouts": {"stage": "1h"},
            "database": {
                "version": self.version,
                "extensions": list(self.extensions),
                "backupRetentionDays": self.retention,
            },
            "app": {
                "image": self.image,
                "cpu": "250m",
                "maxReplicas": 1,
                "command": ["python3", "-c", f"import os; exec(os.environ['{PROGRAM}'])"],
                "args": ["serve", "0.0.0.0", "8080"],
                "env": [{"name": PROGRAM, "value": program}],
                "migration": {"args": arguments(), "timeout": "10m"},
                "workers": [{"name": "idle", "args": arguments(86400)}],
                "jobs": [{"name": "yearly", "schedule": NEW_YEAR, "args": arguments()}],
            },
        }


def tenant(image: str, *, is_shared: bool) -> Json:
    spec = Spec(image, is_shared).to_json()
    return {"apiVersion": API_VERSION, "kind": "Tenant", "metadata": {"name": "selftest"}, "spec": spec}
