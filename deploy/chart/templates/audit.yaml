{{- define "fluid-admission.auditRules" -}}
{{ include "fluid-admission.readRules" . }}
{{ include "fluid-admission.probeRule" . }}
{{ include "fluid-admission.fixRules" . }}
{{- end }}
{{- if .Values.audit.enabled }}
# An account of its own, so that the webhook, which takes requests from the network, can't patch pods.
{{ include "fluid-admission.account" (dict "root" . "component" "audit" "rules" (include "fluid-admission.auditRules" .)) }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "fluid-admission.named" "audit" | nindent 2 }}
spec:
  schedule: {{ quote .Values.audit.schedule }}
  suspend: false
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      # Exit code 1 means that something is left for a person, which a retry wouldn't change.
      backoffLimit: 0
      activeDeadlineSeconds: 1800
      template:
        metadata:
          {{- include "fluid-admission.podMetadata" (dict "root" . "component" "audit") | nindent 10 }}
        spec:
          serviceAccountName: fluid-admission-audit
          restartPolicy: Never
          dnsPolicy: ClusterFirst
          {{- include "fluid-admission.pod" . | nindent 10 }}
          containers:
            - name: audit
              {{- include "fluid-admission.container" . | nindent 14 }}
              args:
                - audit
                - --all-namespaces
                - --fix
                {{- with include "fluid-admission.policyFlags" . | trim }}
                {{- nindent 16 . }}
                {{- end }}
              resources: {{- toYaml .Values.audit.resources | nindent 16 }}
{{- end }}
