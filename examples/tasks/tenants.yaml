# The two customers of docs/tasks.md. Both run the TenantApp in ../tenantapp.yaml.
apiVersion: tenantoperator.io/v1alpha1
kind: Tenant
metadata:
  name: acme
spec:
  app:
    ref: desk
  database:
    auth: Password  # the class needs a seed for this, and for the app's generated SECRET_KEY
  network:
    addressSpace: 10.1.0.0/22  # a range of its own, so that you can peer with it
---
apiVersion: tenantoperator.io/v1alpha1
kind: Tenant
metadata:
  name: globex
  labels:
    tenantoperator.io/ring: canary  # gets each release first, once the class lists this ring
spec:
  app:
    ref: desk
  network:
    addressSpace: 10.2.0.0/22
