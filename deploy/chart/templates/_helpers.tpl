{{/*
Names are fixed: a cluster has one registration, so it has one release.
Fields that the API server would default are spelt out, so that GitOps tools see no drift.
Values added after 0.1 are read as (.Values.a).b, because `--reuse-values` leaves them unset.
*/}}

{{- define "fluid-admission.selector" -}}
app.kubernetes.io/name: fluid-admission
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "fluid-admission.kinds" -}}
[alluxioruntimes, cacheruntimeclasses, cacheruntimes, databackups, dataloads, datamigrates, dataprocesses, datasets, efcruntimes, goosefsruntimes, jindoruntimes, juicefsruntimes, thinruntimeprofiles, thinruntimes, vineyardruntimes]
{{- end }}

{{/* Fluid's controllers. Each has a Deployment and a ServiceAccount of this name. */}}
{{- define "fluid-admission.controllers" -}}
[alluxioruntime-controller, cacheruntime-controller, dataset-controller, efcruntime-controller, goosefsruntime-controller, jindoruntime-controller, juicefsruntime-controller, thinruntime-controller, vineyardruntime-controller]
{{- end }}

{{/* Empty only if patches.allEngines is false. */}}
{{- define "fluid-admission.allEngines" -}}
{{- if ne (toString (.Values.patches).allEngines) "false" }}true{{ end }}
{{- end }}

{{/* To learn Fluid's version. It is by name and cluster-wide, because Fluid's namespace may not exist yet. */}}
{{- define "fluid-admission.discoveryRule" -}}
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: {{ include "fluid-admission.controllers" . }}
  verbs: [list, watch]
{{- end }}

{{/* The label `role` of the built-in engines' master, worker and FUSE pods. */}}
{{- define "fluid-admission.roles" -}}
{{- $roles := list }}
{{- range $engine := list "alluxio" "efc" "goosefs" "jindofs" "juicefs" "thin" "vineyard" }}
{{- range list "master" "worker" "fuse" }}{{ $roles = append $roles (printf "%s-%s" $engine .) }}{{ end }}
{{- end }}
{{- toJson $roles }}
{{- end }}

{{/* A pod's labels and annotations. Takes the root, the component and any annotations of its own. */}}
{{- define "fluid-admission.podMetadata" -}}
labels:
  {{- include "fluid-admission.selector" .component | nindent 2 }}
  {{- with .root.Values.podLabels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with merge (.annotations | default dict) (.root.Values.podAnnotations | default dict) }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "fluid-admission.metadata" -}}
name: fluid-admission
namespace: {{ .Release.Namespace }}
labels:
  {{- include "fluid-admission.selector" "webhook" | nindent 2 }}
{{- end }}

{{- define "fluid-admission.container" -}}
{{- with .Values.image -}}
image: {{ if .digest }}{{ printf "%s@%s" .repository .digest | quote }}{{ else }}{{ printf "%s:%s" .repository (.tag | default $.Chart.AppVersion) | quote }}{{ end }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
terminationMessagePath: /dev/termination-log
terminationMessagePolicy: File
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "fluid-admission.pod" -}}
enableServiceLinks: false
schedulerName: default-scheduler
terminationGracePeriodSeconds: 30
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with index $.Values $field }}
{{ toYaml (dict $field .) }}
{{- end }}
{{- end }}
{{- end }}

{{/* The name and labels of a component's object. */}}
{{- define "fluid-admission.named" -}}
name: fluid-admission-{{ . }}
labels:
  {{- include "fluid-admission.selector" . | nindent 2 }}
{{- end }}

{{/* A ServiceAccount with a ClusterRole. Takes the root, the component, the rules and any annotations. */}}
{{- define "fluid-admission.account" -}}
{{- $named := include "fluid-admission.named" .component -}}
{{- with .annotations }}{{ $named = printf "%s\n%s" $named (toYaml (dict "annotations" .)) }}{{ end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .root.Release.Namespace | quote }}
  {{- nindent 2 $named }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- nindent 2 $named }}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- nindent 2 $named }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fluid-admission-{{ .component }}}
subjects:
  - {kind: ServiceAccount, name: fluid-admission-{{ .component }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}

{{/* What `audit --webhook-only` reads. */}}
{{- define "fluid-admission.registrationRules" -}}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations], verbs: [get, list]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list]}
{{- end }}

{{/* The Dataset is applied only as a dry run. */}}
{{- define "fluid-admission.probeRule" -}}
- {apiGroups: [data.fluid.io], resources: [datasets], resourceNames: [0-fluid-admission-probe], verbs: [create, patch]}
{{- end }}

{{- define "fluid-admission.probeRules" -}}
{{ include "fluid-admission.registrationRules" . }}
{{ include "fluid-admission.probeRule" . }}
{{- end }}

{{/* All that `audit` and `explain` read. */}}
{{- define "fluid-admission.readRules" -}}
- apiGroups: [data.fluid.io]
  resources: {{ include "fluid-admission.kinds" . }}
  verbs: [get, list]
- {apiGroups: [""], resources: [nodes, persistentvolumeclaims, persistentvolumes, pods], verbs: [get, list]}
- {apiGroups: [""], resources: [configmaps, serviceaccounts], verbs: [get]}
- {apiGroups: [""], resources: [events], verbs: [list]}
- {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [get, list]}
- {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get, list]}
- {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [get, list]}
- {apiGroups: [workload.fluid.io], resources: [advancedstatefulsets], verbs: [list]}
{{ include "fluid-admission.registrationRules" . }}
{{- end }}

{{/* For Prometheus, which names the job after it. Takes the root and the component. */}}
{{- define "fluid-admission.metricsService" -}}
apiVersion: v1
kind: Service
metadata:
  namespace: {{ .root.Release.Namespace | quote }}
  {{- include "fluid-admission.named" .component | nindent 2 }}
spec:
  type: ClusterIP
  clusterIP: None
  sessionAffinity: None
  internalTrafficPolicy: Cluster
  selector:
    {{- include "fluid-admission.selector" .component | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics, protocol: TCP}
{{- end }}

{{- define "fluid-admission.adminFlag" -}}
- --admin-listen={{ ternary "[::]" "0.0.0.0" .Values.ipv6 }}:{{ .Values.ports.admin }}
{{- end }}

{{/* The flags that `serve` and `sync` share. */}}
{{- define "fluid-admission.daemonFlags" -}}
{{ include "fluid-admission.adminFlag" . }}
- --log-format={{ .Values.log.format }}
- --log-level={{ .Values.log.level }}
{{- include "fluid-admission.policyFlags" . }}
{{- end }}

{{/* Tells `serve` or `sync` its memory limit. Takes the container's resources. */}}
{{- define "fluid-admission.memoryLimit" -}}
{{- if ((. | default dict).limits).memory -}}
env:
  - name: FLUID_ADMISSION_MEMORY_LIMIT
    valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
{{- end }}
{{- end }}

{{- define "fluid-admission.probes" -}}
readinessProbe:
  httpGet: {path: /readyz, port: metrics, scheme: HTTP}
  periodSeconds: 2
  timeoutSeconds: 2
  successThreshold: 1
  failureThreshold: 3
livenessProbe:
  httpGet: {path: /healthz, port: metrics, scheme: HTTP}
  periodSeconds: 10
  timeoutSeconds: 5
  successThreshold: 1
  failureThreshold: 6
{{- end }}

{{/* A Deployment's spec, down to its pod's. Takes the root and the component. */}}
{{- define "fluid-admission.deployed" -}}
revisionHistoryLimit: 10
progressDeadlineSeconds: 600
selector:
  matchLabels:
    {{- include "fluid-admission.selector" .component | nindent 4 }}
template:
  metadata:
    {{- include "fluid-admission.podMetadata" . | nindent 4 }}
  spec:
    restartPolicy: Always
    {{- include "fluid-admission.pod" .root | nindent 4 }}
{{- end }}

{{/* The flags that every command shares. YAML reads an unquoted off as false. */}}
{{- define "fluid-admission.policyFlags" -}}
{{- with (.Values.fluid).version }}
- --fluid-version={{ . }}
{{- end }}
{{- with (.Values.fluid).namespace }}
- --fluid-namespace={{ . }}
{{- end }}
{{- if include "fluid-admission.allEngines" . }}
- --all-engines
{{- else }}
- --all-engines=false
{{- end }}
{{- if (.Values.sync).enabled }}
- --with-sync
{{- end }}
{{- range $id, $mode := .Values.rules }}
- --rule={{ $id }}={{ $mode | default "off" }}
{{- end }}
{{- end }}

{{/* What the webhooks have in common. Takes the root, the path and the failure policy. */}}
{{- define "fluid-admission.webhook" -}}
{{- $root := index . 0 -}}
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
matchPolicy: Equivalent
failurePolicy: {{ index . 2 }}
timeoutSeconds: {{ $root.Values.timeoutSeconds }}
clientConfig:
  service: {name: fluid-admission, namespace: {{ $root.Release.Namespace | quote }}, port: 8443, path: {{ index . 1 }}}
  {{- /* In the other modes something else writes caBundle, and naming it here would wipe it on upgrade. */}}
  {{- if eq $root.Values.tls.mode "secret" }}
  caBundle: {{ required "tls.mode=secret needs tls.secret.caBundle" $root.Values.tls.secret.caBundle | b64enc }}
  {{- end }}
namespaceSelector:
  {{- with $root.Values.namespaceSelector.matchLabels }}
  matchLabels: {{- toYaml . | nindent 4 }}
  {{- end }}
  matchExpressions:
    - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
    {{- with $root.Values.namespaceSelector.matchExpressions }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{- define "fluid-admission.registrationMetadata" -}}
{{- /* Otherwise AKS rewrites namespaceSelector, and Helm 4 then fails on the conflict. */ -}}
{{- $annotations := dict "admissions.enforcer/disabled" "true" -}}
{{- if eq .Values.tls.mode "cert-manager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/fluid-admission" .Release.Namespace) }}
{{- end -}}
labels:
  {{- include "fluid-admission.selector" "registration" | nindent 2 }}
annotations:
  {{- mergeOverwrite $annotations ((.Values.registration).annotations | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/* Denies what the ValidatingAdmissionPolicy of the same name refuses. Takes its name and labels. */}}
{{- define "fluid-admission.binding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- nindent 2 . }}
spec:
  policyName: {{ (fromYaml .).name }}
  validationActions: [Deny]
{{- end }}

{{- define "fluid-admission.matchEverywhere" -}}
matchPolicy: Equivalent
namespaceSelector: {}
objectSelector: {}
{{- end }}
