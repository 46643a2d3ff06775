{{- if (.Values.monitor).enabled }}
{{- $monitor := dict "root" . "component" "monitor" }}
{{ include "fluid-admission.account" (dict "root" . "component" "monitor" "rules" (include "fluid-admission.readRules" .)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "fluid-admission.named" "monitor" | nindent 2 }}
spec:
  replicas: 1
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- include "fluid-admission.deployed" $monitor | nindent 2 }}
      serviceAccountName: fluid-admission-monitor
      dnsPolicy: ClusterFirst
      containers:
        - name: monitor
          {{- include "fluid-admission.container" . | nindent 10 }}
          args:
            - audit
            - --all-namespaces
            - --summary
            - --every={{ .Values.monitor.interval | default "5m" }}
            {{- include "fluid-admission.adminFlag" . | nindent 12 }}
            {{- include "fluid-admission.policyFlags" . | trim | nindent 12 }}
          ports:
            - {name: metrics, containerPort: {{ .Values.ports.admin }}, protocol: TCP}
          {{- include "fluid-admission.probes" . | nindent 10 }}
          resources: {{- .Values.monitor.resources | default dict | toYaml | nindent 12 }}
---
{{ include "fluid-admission.metricsService" $monitor }}
{{- end }}
