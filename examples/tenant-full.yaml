# A customer who pays for high availability. tenant-desk.yaml has the fields that this one leaves out.
apiVersion: tenantoperator.io/v1alpha1
kind: Tenant
metadata:
  name: fabrikam-production
  labels:
    tenantoperator.io/ring: general  # one of the class's updates.rings
spec:
  className: default
  subdomain: fabrikam
  location: northeurope
  network:
    addressSpace: 10.20.0.0/22  # give each tenant its own range if you will ever peer their networks
  database:
    version: 17
    sku: Standard_D4ds_v5
    storageGiB: 256
    highAvailability: ZoneRedundant
    backupRetentionDays: 30
    geoRedundantBackup: true
    extensions: [citext, pgcrypto]
  storage:
    sku: Standard_GZRS
    containers: [data, attachments]
  app:
    image: registry.example.com/notes:1.0.0
    port: 8000
    cpu: 1500m
    minReplicas: 3
    maxReplicas: 10
    zoneRedundant: true
    env:
      - name: LOG_LEVEL
        value: info
      - name: SMTP_PASSWORD
        valueFrom:  # the operator must be allowed to read Secrets in this namespace
          secretKeyRef: {name: fabrikam-mail, key: password}
  readiness:
    path: /ready
  timeouts:
    stage: 1h
    cleanup: 3h
  onFailure: Keep  # leave a failed onboarding in place, to look at and retry
  deletionPolicy: RetainIfServed  # deleting this Tenant never deletes customer data
  state: Active  # or Suspended, or Offboarded
  offboarding:
    eraseAfter: 720h  # counts only while the state is Offboarded
  protected: false  # true is a legal hold
  paused: false
  tags:
    customer: Fabrikam
    costCentre: "1200"
