{{- define "fluid-admission.syncRules" -}}
- {apiGroups: [data.fluid.io], resources: [cacheruntimes, datasets, thinruntimes], verbs: [get, list, watch]}
{{- if include "fluid-admission.allEngines" . }}
- {apiGroups: [data.fluid.io], resources: [alluxioruntimes, efcruntimes, goosefsruntimes, jindoruntimes, juicefsruntimes, vineyardruntimes], verbs: [get, list, watch]}
{{- end }}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
{{ include "fluid-admission.discoveryRule" . }}
{{ include "fluid-admission.fixRules" . }}
{{- end }}

{{- /* A LabelSelector, in kubectl's syntax. */}}
{{- define "fluid-admission.selectorText" -}}
{{- $terms := list }}
{{- range $key, $value := .matchLabels }}
{{- $terms = append $terms (printf "%s=%s" $key $value) }}
{{- end }}
{{- range .matchExpressions }}
{{- $values := join "," .values }}
{{- $forms := dict "Exists" .key "DoesNotExist" (print "!" .key) "In" (printf "%s in (%s)" .key $values) "NotIn" (printf "%s notin (%s)" .key $values) }}
{{- $terms = append $terms (get $forms .operator | required "a namespaceSelector's operator is In, NotIn, Exists or DoesNotExist") }}
{{- end }}
{{- join "," $terms }}
{{- end }}

{{- if (.Values.sync).enabled }}
# An account of its own, so that the webhook, which takes requests from the network, can't patch pods.
{{ include "fluid-admission.account" (dict "root" . "component" "sync" "rules" (include "fluid-admission.syncRules" .)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "fluid-admission.named" "sync" | nindent 2 }}
spec:
  replicas: {{ .Values.sync.replicaCount | default 1 }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- include "fluid-admission.deployed" (dict "root" . "component" "sync") | nindent 2 }}
      serviceAccountName: fluid-admission-sync
      dnsPolicy: ClusterFirst
      containers:
        - name: sync
          {{- include "fluid-admission.container" . | nindent 10 }}
          args:
            - sync
            {{- with .Values.sync.rate }}
            - --rate={{ . }}
            {{- end }}
            {{- with include "fluid-admission.selectorText" .Values.namespaceSelector }}
            - {{ print "--namespace-selector=" . | quote }}
            {{- end }}
            {{- include "fluid-admission.daemonFlags" . | nindent 12 }}
          {{- include "fluid-admission.memoryLimit" .Values.sync.resources | nindent 10 }}
          ports:
            - {name: metrics, containerPort: {{ .Values.ports.admin }}, protocol: TCP}
          {{- include "fluid-admission.probes" . | nindent 10 }}
          resources: {{- .Values.sync.resources | default dict | toYaml | nindent 12 }}
---
{{ include "fluid-admission.metricsService" (dict "root" . "component" "sync") }}
{{- end }}
