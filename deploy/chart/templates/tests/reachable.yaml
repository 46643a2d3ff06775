{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{ include "fluid-admission.account" (dict "root" . "component" "test" "rules" (include "fluid-admission.probeRules" .) "annotations" $hook) }}
---
# Ready pods don't show that the API server can reach them. A dry-run write does.
apiVersion: v1
kind: Pod
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: fluid-admission-test
  {{- /* The pod is kept, for its log. */}}
  {{- $own := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation" }}
  {{- include "fluid-admission.podMetadata" (dict "root" . "component" "test" "annotations" $own) | nindent 2 }}
spec:
  serviceAccountName: fluid-admission-test
  restartPolicy: Never
  {{- include "fluid-admission.pod" . | nindent 2 }}
  containers:
    - name: test
      {{- include "fluid-admission.container" . | nindent 6 }}
      args:
        - audit
        - --webhook-only
        {{- with include "fluid-admission.policyFlags" . | trim }}
        {{- nindent 8 . }}
        {{- end }}
      resources: {{- toYaml .Values.audit.resources | nindent 8 }}
