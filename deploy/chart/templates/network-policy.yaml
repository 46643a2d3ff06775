{{- define "fluid-admission.ingress" -}}
- ports: [{port: {{ index . 0 }}, protocol: TCP}]
  {{- with index . 1 }}
  from: {{ toJson . }}
  {{- end }}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
{{- $metrics := include "fluid-admission.ingress" (list .Values.ports.admin .Values.networkPolicy.metricsFrom) }}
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
    {{- include "fluid-admission.ingress" (list .Values.ports.webhook .Values.networkPolicy.webhookFrom) | nindent 4 }}
    {{- nindent 4 $metrics }}
{{- range $component := list "monitor" "sync" }}
{{- if (index $.Values $component | default dict).enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  namespace: {{ $.Release.Namespace | quote }}
  {{- include "fluid-admission.named" $component | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fluid-admission.selector" $component | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- nindent 4 $metrics }}
{{- end }}
{{- end }}
{{- end }}
