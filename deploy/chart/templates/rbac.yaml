apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fluid-admission.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fluid-admission
  labels:
    {{- include "fluid-admission.selector" "webhook" | nindent 4 }}
rules:
  - apiGroups: [data.fluid.io]
    resources: {{ include "fluid-admission.kinds" . }}
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # For their admission.fluid.io/ labels and annotations.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # To see whether a cron operation has a Job before its first run.
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list]}
  {{- if not .Values.tls.clientCA.configMap }}
  # To see whether a caller is a tenant's pod. Only metadata is asked for, but RBAC can't say so.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  {{- end }}
  {{- include "fluid-admission.discoveryRule" . | nindent 2 }}
  {{- if eq .Values.tls.mode "self-managed" }}
  # The ValidatingAdmissionPolicy narrows this to caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [fluid-admission, 0-fluid-admission]
    verbs: [get, list, watch, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [fluid-admission]
    verbs: [get, list, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fluid-admission
  labels:
    {{- include "fluid-admission.selector" "webhook" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fluid-admission}
subjects:
  - {kind: ServiceAccount, name: fluid-admission, namespace: {{ .Release.Namespace | quote }}}
{{- if eq .Values.tls.mode "self-managed" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fluid-admission.metadata" . | nindent 2 }}
rules:
  # By name, create works only through server-side apply.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [fluid-admission-ca]
    verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "fluid-admission.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fluid-admission}
subjects:
  - {kind: ServiceAccount, name: fluid-admission, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
