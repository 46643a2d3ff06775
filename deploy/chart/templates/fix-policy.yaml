{{- /* What `sync` and `audit --fix` write. The policies below narrow these rights. */}}
{{- define "fluid-admission.fixRules" -}}
- {apiGroups: [""], resources: [pods], verbs: [patch]}
- {apiGroups: [data.fluid.io], resources: [datasets], verbs: [patch]}
{{- end }}

{{- /* A manager that has only labels and annotations may lose them all to a write, and so its entry. */}}
{{- define "fluid-admission.keepsManagers" -}}
- message: fluid-admission may not change who manages an object's spec or status
  expression: >-
    oldObject.metadata.?managedFields.orValue([]).all(old, ['f:spec', 'f:status'].all(part,
      !old.?fieldsV1[?part].hasValue() || object.metadata.?managedFields.orValue([]).exists(new,
        new.?manager == old.?manager && new.?operation == old.?operation && new.?fieldsV1[?part] == old.?fieldsV1[?part])))
{{- end }}

{{- /* The start of a policy for both accounts. Takes the root, its name and labels, and what it matches. */}}
{{- define "fluid-admission.fixPolicy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- nindent 2 .named }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "fluid-admission.matchEverywhere" . | nindent 4 }}
    resourceRules:
      - {operations: {{ .operations }}, apiGroups: [{{ quote .group }}], apiVersions: ["*"], resources: [{{ .resource }}], scope: Namespaced}
  matchConditions:
    - name: is-sync-or-audit
      expression: >-
        request.userInfo.username in [
          'system:serviceaccount:{{ .root.Release.Namespace }}:fluid-admission-sync',
          'system:serviceaccount:{{ .root.Release.Namespace }}:fluid-admission-audit']
{{- end }}

{{- if or (.Values.sync).enabled .Values.audit.enabled }}
{{- $named := include "fluid-admission.named" "fix-pods" }}
# The right to patch pods is the right to swap any image in the cluster.
{{ include "fluid-admission.fixPolicy" (dict "root" . "named" $named "operations" "[UPDATE]" "group" "" "resource" "pods") }}
  variables:
    - {name: old, expression: "oldObject.metadata.?labels.orValue({})"}
    - name: owner
      expression: >-
        oldObject.metadata.?ownerReferences.orValue([]).filter(owner, owner.?controller.orValue(false))[?0].name.orValue('')
    - {name: isOfCacheRuntime, expression: "'cacheruntime.fluid.io/name' in variables.old && 'cacheruntime.fluid.io/component-name' in variables.old"}
  validations:
    - message: fluid-admission may change only the master, worker, client and FUSE pods of a runtime
      expression: >-
        variables.isOfCacheRuntime && variables.owner == variables.old['cacheruntime.fluid.io/component-name']
        {{- if include "fluid-admission.allEngines" . }} ||
        variables.isOfCacheRuntime && variables.owner.endsWith('-fuse') ||
        variables.old[?'role'].orValue('') in {{ include "fluid-admission.roles" . }} &&
        'release' in variables.old && 'chart' in variables.old &&
        variables.owner.endsWith('-' + variables.old['role'].split('-')[1])
        {{- end }}
    - message: fluid-admission may change only a pod's labels and annotations
      expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?generateName == oldObject.metadata.?generateName &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
    - message: fluid-admission may not change the labels that tie a pod to its runtime
      expression: >-
        (['cacheruntime.fluid.io/name', 'cacheruntime.fluid.io/component-name'] +
          (variables.isOfCacheRuntime ? [] : ['app', 'chart', 'heritage', 'release', 'role']) +
          (!variables.isOfCacheRuntime && variables.owner.endsWith('-master') && variables.old[?'name'].orValue('') == variables.owner ? ['name'] : [])
        ).all(key, object.metadata.?labels[?key] == variables.old[?key])
    {{- include "fluid-admission.keepsManagers" . | nindent 4 }}
---
{{ include "fluid-admission.binding" $named }}
---
{{- $named = include "fluid-admission.named" "fix-datasets" }}
{{ include "fluid-admission.fixPolicy" (dict "root" . "named" $named "operations" "[CREATE, UPDATE]" "group" "data.fluid.io" "resource" "datasets") }}
    # `audit` proves with a dry run that the webhook is reached.
    - {name: is-no-dry-run, expression: "!request.?dryRun.orValue(false)"}
  variables:
    - {name: new, expression: "object.metadata.?annotations.orValue({})"}
    - {name: old, expression: "oldObject.metadata.?annotations.orValue({})"}
  validations:
    - message: fluid-admission may change only a Dataset's annotation admission.fluid.io/woken-at
      expression: >-
        request.operation == 'UPDATE' &&
        object.?spec == oldObject.?spec &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?generateName == oldObject.metadata.?generateName &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        [variables.new, variables.old].all(annotations, annotations.all(key,
          key == 'admission.fluid.io/woken-at' || variables.new[?key] == variables.old[?key]))
    {{- include "fluid-admission.keepsManagers" . | nindent 4 }}
---
{{ include "fluid-admission.binding" $named }}
{{- end }}
