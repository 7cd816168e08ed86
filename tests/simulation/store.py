"""Kubernetes in memory: versions, generations, finalizers and watches, as the operator meets them.

Stored objects are replaced, never changed in place, so a watcher may keep what it was given.
"""

import itertools
import json
from collections import defaultdict
from typing import NamedTuple

from simulation import apps
from tenant_operator.api.base import API_VERSION
from tenant_operator.cluster.port import NameTaken, Stale


class Edition(NamedTuple):
    """The classes' specs, and the data of the ConfigMaps in the operator's namespace, after an edit."""

    time: float
    classes: dict
    templates: dict


class Store:
    def __init__(self, clock, name="cluster", observers=()):
        self.clock, self.name = clock, name
        self.observers = observers
        """Each gets the store, a Tenant before and after (or None), and whether the operator wrote it."""
        self.tenants, self.classes, self.approvals, self.secrets, self.config_maps = {}, {}, {}, {}, {}
        self.revisions, self.events, self.apps = {}, [], {}
        self._revision_names = defaultdict(set)
        self.restores, self.every_restore = {}, []
        """The second has each version that a person has written."""
        self.editions = []
        self.judged = {}
        """Each Tenant as the observers last got it: with its TenantApp's fields written out."""
        self.app_observers = []
        """Each gets a TenantApp before and after the operator has written its status."""
        self.watchers = []
        """Each is called with the name of a Controller method and an object."""
        self.crd_is_going = False
        self._class_versions = itertools.count(1)
        self._versions, self._uids = itertools.count(1), itertools.count(1)

    # What people do.

    def create(self, name, spec, namespace="default", *, status=None, **metadata):
        assert (namespace, name) not in self.tenants
        meta = {
            "name": name,
            "namespace": namespace,
            "uid": f"{self.name}-{next(self._uids)}",
            "generation": 1,
        }
        body = {"apiVersion": API_VERSION, "kind": "Tenant", "metadata": meta | metadata, "spec": spec}
        return self._keep(body | {"status": status or {"observedGeneration": -1}})

    def patch(self, name, namespace="default", **changes):
        """A merge patch of `spec` and `metadata`."""
        old = self.tenants[namespace, name]
        new = merged(old, changes)
        if new["spec"] != old["spec"]:
            new = merged(new, {"metadata": {"generation": old["metadata"]["generation"] + 1}})
        return self._keep(new)

    def set_status(self, name, status, namespace="default"):
        return self._keep({**self.tenants[namespace, name], "status": status or {"observedGeneration": -1}})

    def delete(self, name, namespace="default"):
        old = self.tenants[namespace, name]
        if "deletionTimestamp" not in old["metadata"]:
            mark = {"deletionTimestamp": self._stamp(), "generation": old["metadata"]["generation"] + 1}
            self._keep(merged(old, {"metadata": mark}))

    def put_back(self, body):
        """As a restore of etcd does: the same UID, with the spec and the status that it once had."""
        self._keep(apps.as_stored(body))

    def put_app(self, name, spec, namespace="default"):
        meta = {
            "name": name,
            "namespace": namespace,
            "uid": f"app-{next(self._class_versions)}",
            "generation": 0,
        }
        old = self.apps.get((namespace, name)) or {"metadata": meta, "status": {"observedGeneration": -1}}
        generation = old["metadata"]["generation"] + (old.get("spec") != spec)
        apps.note_release(spec)
        self._keep_app(merged(old, {"metadata": {"generation": generation}}) | {"spec": spec})

    def wipe_app_status(self, name, namespace="default"):
        self._keep_app(self.apps[namespace, name] | {"status": {"observedGeneration": -1}})

    def delete_app(self, name, namespace="default"):
        self._tell("app_gone", self.apps.pop((namespace, name)))

    def put_restore(self, name, spec, namespace="default"):
        meta = {"name": name, "namespace": namespace, "uid": f"restore-{next(self._class_versions)}"}
        new = {"metadata": meta | {"generation": 0, "creationTimestamp": self._stamp()}, "status": {}}
        old = self.restores.get((namespace, name), new)
        body = merged(old, {"metadata": {"generation": old["metadata"]["generation"] + 1}}) | {"spec": spec}
        self.every_restore.append(self._keep_restore(body))

    def delete_restore(self, name, namespace="default"):
        if body := self.restores.pop((namespace, name), None):
            self._tell("restore_gone", body)

    def put_class(self, name, spec):
        old = self.classes.get(name) or {
            "metadata": {"name": name, "uid": f"class-{next(self._class_versions)}"}
        }
        generation = old["metadata"].get("generation", 0) + (old.get("spec") != spec)
        self._keep_class(merged(old, {"metadata": {"generation": generation}}) | {"spec": spec})
        self._note_edition()

    def put_template(self, name, template):
        text = template if isinstance(template, str) else json.dumps(template)
        self.config_maps["tenant-operator", name] = {"data": {"template.json": text}}
        self._note_edition()

    def delete_template(self, name):
        self.config_maps.pop(("tenant-operator", name), None)
        self._note_edition()

    def patch_class(self, name, **changes):
        """A merge patch of `metadata` and `status`."""
        self._keep_class(merged(self.classes[name], changes))

    def delete_class(self, name):
        self._tell("class_gone", self.classes.pop(name))
        self._note_edition()

    def approve(self, tenant, environment, decision="Approved", namespace="default"):
        meta = {"name": f"{tenant}-{environment}", "namespace": namespace, "creationTimestamp": self._stamp()}
        spec = {"tenantName": tenant, "environmentId": environment, "decision": decision}
        self.approvals[namespace, meta["name"]] = body = {"metadata": meta, "spec": spec}
        self._tell("approval_seen", body)

    # The Cluster port.

    async def read_tenant(self, namespace, name):
        return self.tenants.get((namespace, name))

    async def write_status(self, tenant, status):
        return self._keep({**self._exactly(tenant), "status": status}, by_operator=True)

    async def write_finalizers(self, tenant, finalizers, annotations):
        change = {"finalizers": list(finalizers)} | (
            {"annotations": dict(annotations)} if annotations else {}
        )
        return self._keep(merged(self._exactly(tenant), {"metadata": change}), by_operator=True)

    async def read_secret(self, namespace, name):
        return self.secrets.get((namespace, name))

    async def read_config_map(self, namespace, name):
        found = self.config_maps.get((namespace, name))
        return found and {key: text.encode() for key, text in found["data"].items()}

    async def read_approval(self, namespace, name):
        return self.approvals.get((namespace, name))

    async def definition_is_going(self):
        return self.crd_is_going

    async def publish(self, tenant, name, data):
        present = self.config_maps.get((tenant.namespace, name))
        if present and "owner" not in present:
            raise NameTaken(f"the ConfigMap {name} is not the operator's")
        self.config_maps[tenant.namespace, name] = {"owner": tenant.uid, "data": dict(data)}

    async def list_revisions(self, namespace, environment, cached=False):
        """By name, as the API server lists them."""
        names = sorted(self._revision_names[namespace, environment])
        return {name: kept["data"] for name in names if (kept := self.revisions.get((namespace, name)))}

    async def keep_revision(self, tenant, environment, name, data):
        self._revision_names[tenant.namespace, environment].add(name)
        self.revisions.setdefault(
            (tenant.namespace, name), {"owner": tenant.uid, "of": environment, "data": data}
        )

    async def drop_revision(self, namespace, name):
        self.revisions.pop((namespace, name), None)

    async def write_class_status(self, name, resource_version, status):
        body = self.classes.get(name)
        if body is None or body["metadata"]["resourceVersion"] != resource_version:
            raise Stale
        return self._keep_class(body | {"status": status})

    async def read_app(self, namespace, name):
        return self.apps.get((namespace, name))

    async def write_app_status(self, namespace, name, resource_version, status):
        old = self.apps.get((namespace, name))
        if old is None or old["metadata"]["resourceVersion"] != resource_version:
            raise Stale
        new = self._keep_app(old | {"status": status})
        for observer in self.app_observers:
            observer(old, new)
        return new

    async def write_restore_status(self, namespace, name, resource_version, status):
        old = self.restores.get((namespace, name))
        if old is None or old["metadata"]["resourceVersion"] != resource_version:
            raise Stale
        return old if old["status"] == status else self._keep_restore(old | {"status": status})

    async def record_event(self, tenant, kind, reason, message):
        self.events.append((tenant.name, kind, reason, message))

    def _exactly(self, ref):
        body = self.tenants.get((ref.namespace, ref.name))
        if body is None or (body["metadata"]["uid"], body["metadata"]["resourceVersion"]) != ref[2:]:
            raise Stale
        return body

    def _keep(self, body, by_operator=False):
        meta = body["metadata"]
        key = meta["namespace"], meta["name"]
        old = self.tenants.get(key)
        if body == old:
            return old
        body = {**body, "metadata": {**meta, "resourceVersion": str(next(self._versions))}}
        if "deletionTimestamp" in meta and not meta.get("finalizers"):
            del self.tenants[key]
            self.revisions = {k: each for k, each in self.revisions.items() if each["owner"] != meta["uid"]}
            self._tell("tenant_gone", body)
        else:
            self.tenants[key] = body
            self._tell("tenant_seen", body)
        self._observe(key, by_operator)
        return body

    def _observe(self, key, by_operator):
        """When a Tenant takes up a release, the observers see that as an edit just before the write."""
        old, body = self.judged.get(key), self.tenants.get(key)
        new = body and apps.written_out(body, old, self.apps)
        steps = [(new, by_operator)]
        if by_operator and new and new["spec"] != old["spec"]:
            steps.insert(0, (old | {"spec": new["spec"], "release": new["release"]}, False))
        for judged, ours in steps:
            self.judged.pop(key) if judged is None else self.judged.update({key: judged})
            for observer in self.observers:
                observer(self, old, judged, ours)
            old = judged

    def _keep_app(self, body):
        body = merged(body, {"metadata": {"resourceVersion": str(next(self._class_versions))}})
        self.apps[body["metadata"]["namespace"], body["metadata"]["name"]] = body
        self._tell("app_seen", body)
        return body

    def _keep_restore(self, body):
        body = merged(body, {"metadata": {"resourceVersion": str(next(self._class_versions))}})
        self.restores[body["metadata"]["namespace"], body["metadata"]["name"]] = body
        self._tell("restore_seen", body)
        return body

    def _keep_class(self, body):
        body = merged(body, {"metadata": {"resourceVersion": str(next(self._class_versions))}})
        self.classes[body["metadata"]["name"]] = body
        self._tell("class_seen", body)
        return body

    def _note_edition(self):
        classes = {name: each["spec"] for name, each in self.classes.items()}
        templates = {key[1]: e["data"] for key, e in self.config_maps.items() if key[0] == "tenant-operator"}
        self.editions.append(Edition(self.clock().timestamp(), classes, templates))

    def _tell(self, what, body):
        for watcher in list(self.watchers):
            watcher(what, body)

    def _stamp(self):
        return f"{self.clock():%Y-%m-%dT%H:%M:%SZ}"


def merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    new = dict(old) if isinstance(old, dict) else {}
    for key, value in patch.items():
        if value is None:
            new.pop(key, None)
        else:
            new[key] = merged(new.get(key), value)
    return new
