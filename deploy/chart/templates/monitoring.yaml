{{- define "fluid-admission.labelled" -}}
{{ include "fluid-admission.metadata" (index . 0) }}
{{- with index . 1 }}
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "fluid-admission.labelled" (list . .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: fluid-admission
  endpoints:
    # Without honorLabels, the monitor's own namespace would replace that of each finding.
    - {port: metrics, interval: {{ .Values.serviceMonitor.interval }}, honorLabels: true}
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "fluid-admission.labelled" (list . .Values.alerts.labels) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
  {{- if (.Values.monitor).enabled }}
    # Only the chart knows that there should be a monitor.
    - name: fluid-admission-monitor
      rules:
        - alert: FluidAdmissionMonitorMissing
          expr: absent(up{job="fluid-admission-monitor"})
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The monitor has no pod to scrape, so no alert about Fluid's objects can fire.
  {{- end }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fluid-admission.labelled" (list . .Values.dashboard.labels) | nindent 2 }}
data:
  fluid-admission.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
