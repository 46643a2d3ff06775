# Bind this in a namespace, so that its team can run `audit` and `explain` there. See docs/audit.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "fluid-admission.named" "reader" | nindent 2 }}
rules:
  {{- include "fluid-admission.readRules" . | nindent 2 }}
