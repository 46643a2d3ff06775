groups:
  - name: fluid-admission
    rules:
      - alert: FluidAdmissionDown
        expr: absent(up{job="fluid-admission"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of fluid-admission is up, so Fluid's specs can't be written, and a CacheRuntime's pods can't be created.

      - alert: FluidAdmissionErroring
        expr: |
          sum by (webhook) (rate(fluid_admission_requests_total{job="fluid-admission", outcome="error"}[10m]))
            / sum by (webhook) (rate(fluid_admission_requests_total{job="fluid-admission"}[10m]))
            > 0.05
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of /{{ $labels.webhook }} reviews get no decision. The log says why.

      - alert: FluidAdmissionSlow
        expr: |
          histogram_quantile(0.99,
            sum by (le, webhook) (rate(fluid_admission_request_duration_seconds_bucket{job="fluid-admission"}[10m]))
          ) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The slowest 1% of /{{ $labels.webhook }} reviews take over a second.

      - alert: FluidAdmissionCacheStale
        expr: min by (kind) (fluid_admission_watch_healthy{job="fluid-admission"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The watch of {{ $labels.kind }} objects is broken, so each review reads them live.

      # Relative to its lifetime, which is a day when self-managed and months with cert-manager.
      - alert: FluidAdmissionCertificateExpiring
        expr: |
          min by (certificate) (
            (fluid_admission_certificate_expiry_timestamp_seconds{job="fluid-admission"} - time())
              / (fluid_admission_certificate_expiry_timestamp_seconds{job="fluid-admission"}
                - fluid_admission_certificate_start_timestamp_seconds{job="fluid-admission"})
          ) < 0.2
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.certificate }} certificate is in the last fifth of its life and hasn't been renewed.

      # With two replicas, one that has caught up is enough.
      - alert: FluidAdmissionSyncBehind
        expr: min by (state) (fluid_admission_sync_pods_differing{job="fluid-admission-sync"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some pods have differed from their CacheRuntime for 15 minutes, and are {{ $labels.state }}. The log of sync says why.

      # Neither series exists unless sync is enabled.
      - alert: FluidAdmissionSyncDown
        expr: |
          max(
            min by (instance) ({__name__=~"up|fluid_admission_watch_healthy", job="fluid-admission-sync"})
          ) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No replica of sync is up with working watches, so edits of podMetadata don't reach running pods.

      # The rest have no series unless the monitor is enabled.
      - alert: FluidControllerDown
        expr: max by (namespace) (fluid_admission_findings{job="fluid-admission-monitor", rule="controller-down", mode!="accepted"}) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: One of Fluid's controllers keeps crashing. Run fluid-admission audit -A for the cause.

      - alert: FluidDatasetStuck
        expr: max by (namespace) (fluid_admission_stuck_datasets{job="fluid-admission-monitor"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A Dataset in {{ $labels.namespace }} is stuck. Run fluid-admission audit -n {{ $labels.namespace }} for the cause.

      - alert: FluidAdmissionAuditStale
        expr: |
          (
            min(
              time() - fluid_admission_audit_completed_timestamp_seconds{job="fluid-admission-monitor"}
                - 3 * fluid_admission_audit_interval_seconds{job="fluid-admission-monitor"}
            )
            or max(1 - up{job="fluid-admission-monitor"})
          ) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The monitor is down or its audits fail, so its findings are out of date. Its log says why.
