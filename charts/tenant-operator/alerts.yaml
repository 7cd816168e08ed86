# The chart fills in the words in capitals: the release's labels, the troubleshooting page, and a long wait.
groups:
  - name: tenant-operator
    rules:
      - alert: TenantOperatorDown
        expr: |
          absent(tenant_operator_leader{SELECTOR})
          or max by (namespace, job) (tenant_operator_leader{SELECTOR}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No tenant operator is leading
          description: Tenants go on serving, but none is onboarded, updated or cleaned up.
          runbook_url: "RUNBOOK#operator-down"

      # This and the next name each Tenant. Where those series are dropped, they fire once for each reason.
      - alert: TenantNeedsIntervention
        expr: |
          (
            max by (namespace, job, reason, tenant_namespace, tenant) (tenant_operator_tenant_stalled{SELECTOR})
            or on (namespace, job, reason) max by (namespace, job, reason) (tenant_operator_stalled{SELECTOR}) > 0
          )
          and on (namespace, job, reason) tenant_operator_needs_intervention{SELECTOR} > 0
        for: 5m
        labels:
          severity: '{{ if eq $labels.reason "DataMissing" }}critical{{ else }}warning{{ end }}'
        annotations:
          summary: >-
            {{ if $labels.tenant }}Tenant {{ $labels.tenant_namespace }}/{{ $labels.tenant }}{{ else }}A Tenant{{ end }}
            needs a person: {{ $labels.reason }}
          description: >-
            {{ if $labels.tenant }}`tenantctl status {{ $labels.tenant }} -n {{ $labels.tenant_namespace }}`
            {{- else }}{{ $value }} affected. `kubectl get tenants -A` shows which, and the condition{{ end }}
            names the way out.
          runbook_url: "RUNBOOK#{{ $labels.reason | toLower }}"

      - alert: TenantStalled
        expr: |
          (
            max by (namespace, job, reason, tenant_namespace, tenant) (tenant_operator_tenant_stalled{SELECTOR})
            or on (namespace, job, reason) max by (namespace, job, reason) (tenant_operator_stalled{SELECTOR}) > 0
          )
          unless on (namespace, job, reason) tenant_operator_needs_intervention{SELECTOR} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ if $labels.tenant }}Tenant {{ $labels.tenant_namespace }}/{{ $labels.tenant }}{{ else }}A Tenant{{ end }}
            is stalled: {{ $labels.reason }}
          description: >-
            {{ if $labels.tenant }}`tenantctl status {{ $labels.tenant }} -n {{ $labels.tenant_namespace }}`
            {{- else }}{{ $value }} affected. `kubectl get tenants -A` shows which, and the condition{{ end }}
            names the next step.
          runbook_url: "RUNBOOK#{{ $labels.reason | toLower }}"

      # `for` starts again with each new cause, so a line that is moving stays silent.
      - alert: TenantWaitingTooLong
        expr: |
          max by (namespace, job, tenant_namespace, tenant, operation, reason, waiting_for) (
            max_over_time(tenant_operator_tenant_waiting_seconds{SELECTOR}[2m])
          ) > LONG_WAIT_HOURS * 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            The {{ $labels.operation }} of Tenant {{ $labels.tenant_namespace }}/{{ $labels.tenant }} has waited too long:
            {{ $labels.reason }}{{ with $labels.waiting_for }}, behind {{ . }}{{ end }}
          description: >-
            It has waited for {{ $value | humanizeDuration }}.
            `tenantctl status {{ $labels.tenant }} -n {{ $labels.tenant_namespace }}` names the next step.
          runbook_url: "RUNBOOK#a-long-wait"

      # Azure renews in the last 30 days, so by now it has been failing for two weeks.
      - alert: TenantCertificateExpiring
        expr: |
          max by (namespace, job, tenant_namespace, tenant, hostname) (
            last_over_time(tenant_operator_certificate_expiry_timestamp_seconds{SELECTOR}[5m])
          ) - time() < 14 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The certificate of {{ $labels.hostname }}, of Tenant {{ $labels.tenant_namespace }}/{{ $labels.tenant }},
            is near its end
          description: >-
            Azure has not renewed it, and it has less than 14 days left.
            `tenantctl status {{ $labels.tenant }} -n {{ $labels.tenant_namespace }}` shows the records that it needs.
          runbook_url: "RUNBOOK#a-certificate-is-near-its-end"

      - alert: TenantOperatorAzureThrottling
        expr: |
          sum by (namespace, job) (rate(tenant_operator_arm_requests_total{SELECTOR, outcome="throttled"}[15m]))
          / sum by (namespace, job) (rate(tenant_operator_arm_requests_total{SELECTOR}[15m])) > 0.05
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Azure is throttling the tenant operator
          description: "{{ $value | humanizePercentage }} of its calls are throttled, which slows onboarding and updates."
          runbook_url: "RUNBOOK#azure-throttling"

      - alert: TenantOperatorAzureUnreachable
        expr: |
          sum by (namespace, job) (rate(tenant_operator_arm_requests_total{SELECTOR, outcome=~"unknown|sign_in_failed"}[10m]))
          / sum by (namespace, job) (rate(tenant_operator_arm_requests_total{SELECTOR}[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The tenant operator gets no answer from Azure
          description: "{{ $value | humanizePercentage }} of its calls time out, end in a server error or fail to sign in."
          runbook_url: "RUNBOOK#azure-unreachable"

      - alert: TenantOperatorPassesFailing
        expr: |
          sum by (namespace, job) (rate(tenant_operator_passes_total{SELECTOR, outcome="error"}[10m]))
          / sum by (namespace, job) (rate(tenant_operator_passes_total{SELECTOR}[10m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The tenant operator is failing to reconcile Tenants
          description: "{{ $value | humanizePercentage }} of its reconciles end in an error. Its log names the Tenants."
          runbook_url: "RUNBOOK#passes-failing"

      - alert: TenantOperatorNoProgress
        expr: |
          time() - max by (namespace, job) (tenant_operator_last_successful_pass_timestamp_seconds{SELECTOR}) > 900
          and sum by (namespace, job) (tenant_operator_queue_depth{SELECTOR}) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The tenant operator has work and finishes none of it
          description: Tenants are due to be reconciled, and no reconcile has succeeded for over 15 minutes.
          runbook_url: "RUNBOOK#passes-failing"

      - alert: TenantOperatorQueueBacklog
        expr: sum by (namespace, job) (tenant_operator_queue_depth{SELECTOR}) > 50
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The tenant operator is falling behind
          description: "{{ $value }} Tenants are due to be reconciled and are waiting for a worker."
          runbook_url: "RUNBOOK#queue-backlog"

      - alert: TenantOperatorNamespaceRefused
        expr: max by (namespace, job) (tenant_operator_refused_namespaces{SELECTOR}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The tenant operator has no rights in a namespace that it is to watch
          description: Tenants there are not looked after, and their deletions do not finish. Its log names the namespace.
          runbook_url: "RUNBOOK#namespace-refused"

  # A group of its own, so that a slow global evaluation interval cannot delay it.
  - name: tenant-operator-serving
    interval: 30s
    rules:
      # The operator has confirmed the miss, so there is no `for`. The range bridges a change of leader.
      - alert: TenantDown
        expr: |
          max by (namespace, job, tenant_namespace, tenant) (
            tenant_operator_tenant_down{SELECTOR} or max_over_time(tenant_operator_tenant_down{SELECTOR}[2m])
          )
        labels: {severity: critical}
        annotations:
          summary: "Tenant {{ $labels.tenant_namespace }}/{{ $labels.tenant }} is down"
          description: >-
            Its hostname has missed three probes in a row.
            `tenantctl status {{ $labels.tenant }} -n {{ $labels.tenant_namespace }}` says how.
          runbook_url: "RUNBOOK#a-tenant-is-down"
