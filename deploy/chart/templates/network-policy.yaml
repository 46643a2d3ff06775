{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "fluid-admission.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fluid-admission.selector" "webhook" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ .Values.ports.webhook }}}]
      from: {{ toJson .Values.networkPolicy.webhookFrom }}
    - ports: [{port: {{ .Values.ports.admin }}}]
      from: {{ toJson .Values.networkPolicy.metricsFrom }}
{{- end }}
