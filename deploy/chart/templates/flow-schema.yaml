# A write holds its seat in the API server while it waits for its review. If the webhook's reads
# shared a priority level with other ServiceAccounts, their burst would leave it no seat to read with.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: fluid-admission
  labels:
    {{- include "fluid-admission.selector" "webhook" | nindent 4 }}
spec:
  matchingPrecedence: 1000
  priorityLevelConfiguration: {name: workload-high}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: fluid-admission, namespace: {{ .Release.Namespace | quote }}}
      resourceRules:
        - {verbs: [get, list, watch], apiGroups: [data.fluid.io], resources: ["*"], clusterScope: true, namespaces: ["*"]}
        - {verbs: [get, list, watch], apiGroups: ["", batch], resources: [namespaces, pods, cronjobs, jobs], clusterScope: true, namespaces: ["*"]}
