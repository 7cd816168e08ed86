azure:
  clientId: ""  # Required. The identity that the operator signs in as
  tenantId: ""  # Its Entra tenant. Workload identity defaults to the cluster's
  cloud: AzurePublicCloud  # or AzureUSGovernment, AzureChinaCloud
  # Instead of workload identity, name one Secret in the release's namespace. Both need tenantId.
  clientSecret: {name: "", key: client-secret}
  clientCertificate: {name: "", key: certificate.pem, passwordKey: ""}

image:
  repository: tenant-operator  # No image is published: docs/install.md shows how to build and push one
  tag: ""  # Defaults to the chart's appVersion
  digest: ""  # Wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

watchNamespaces: []  # Where to look for Tenants. Empty means everywhere
secretNamespaces: []  # Where Secrets may be read, for an app's env, a class's seed or a webhook's key. Empty means nowhere

# The operator's other settings (docs/operations.md), in camel case: {logLevel: debug, probeInterval: 1m}
settings: {}

crds:
  # The CRDs, the roles for people, and the policy that keeps protected Tenants. The CRDs outlive the release.
  # Turn this off in every release but the first.
  install: true

rbac:
  aggregateToEdit: false  # Let whoever may edit a namespace make and delete Tenants in it

defaultClass:
  create: false  # The TenantClass `default`. It outlives the release
  spec: {}  # Needs allowedNamespaces, dnsZoneId and placements (docs/api.md)

serviceAccount:
  name: ""  # Defaults to the Deployment's name. The federated credential's subject contains it
  annotations: {}

replicas: 2  # One leads, the others stand by
terminationGracePeriodSeconds: 30  # Calls in flight get all but the last 10
resources:
  requests: {cpu: 200m, memory: 512Mi}  # Enough for 5,000 Tenants (docs/performance.md)
  limits: {memory: 1Gi}
podDisruptionBudget:
  enabled: true
topologySpreadConstraints: []  # Empty spreads the pods over nodes and zones where it can
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
extraEnv: []  # For example HTTPS_PROXY, or SSL_CERT_FILE with a volume below
extraVolumes: []
extraVolumeMounts: []

networkPolicy:
  enabled: false  # Lets out DNS and HTTPS (443, 6443), and lets in scrapes
  metricsFrom: []  # The peers that may scrape. Empty means any pod in the cluster
  extraEgress: []  # Rules for a proxy, or a webhook on another port

serviceMonitor:
  enabled: false
  apiVersion: monitoring.coreos.com/v1  # Azure's managed Prometheus reads azmonitoring.coreos.com/v1
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  runbookUrl: docs/troubleshooting.md  # Where your people can read that page. Alerts link to its sections
  longWaitHours: 6  # When an update or a teardown has waited too long. Keep it above your longest rollout
  labels: {}

grafanaDashboard:
  enabled: false  # A ConfigMap for Grafana's sidecar. To import it by hand, use dashboard.json
  labels:
    grafana_dashboard: "1"

nameOverride: ""
fullnameOverride: ""
