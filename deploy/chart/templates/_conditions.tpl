{{/* Parts of the registration's match conditions, in CEL. Each is about an update of one of Fluid's objects. */}}

{{/* Fluid writes whole objects back, so its specs differ where nobody edited them. A tenant could imitate that, but not its accounts. */}}
{{- define "fluid-admission.isByFluid" -}}
request.userInfo.username.matches('^system:serviceaccount:{{ (.Values.fluid).namespace | default "fluid-system" }}:({{ include "fluid-admission.controllers" . | fromYamlArray | join "|" }})$')
{{- end }}

{{/* The generation counts the changes outside metadata and status. Fluid parses the one annotation that isn't ours. */}}
{{- define "fluid-admission.isEdit" -}}
object.metadata.generation != oldObject.metadata.generation ||
object.metadata.?annotations != oldObject.metadata.?annotations &&
[object, oldObject].exists(version, version.metadata.?annotations.orValue({}).exists(key,
  (key.startsWith('admission.fluid.io/') || key == 'pvc.fluid.io/resources.requests.storage') &&
  object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key]))
{{- end }}

{{/* Whether Fluid has put its finalizer on it. Takes `object` or `oldObject`. */}}
{{- define "fluid-admission.isTakenUp" -}}
{{ . }}.metadata.?finalizers.orValue([]).exists(finalizer, finalizer.contains('-controller-finalizer'))
{{- end }}

{{/*
The steps with which Fluid begins a set-up: an owner, a label and a finalizer. They count whoever takes
them, or a tenant could take them for it. Fluid v1.0.1 panics if a new runtime's owner is refused.
*/}}
{{- define "fluid-admission.isSetUp" -}}
!(request.resource.resource in ['datasets', 'cacheruntimeclasses', 'thinruntimeprofiles']) && (
  (!has(oldObject.metadata.deletionTimestamp) || request.resource.resource == 'thinruntimes') &&
  {{- if has (toString (.Values.fluid).version) (list "1.0.1" "v1.0.1") }}
  {{ include "fluid-admission.isTakenUp" "oldObject" }} &&
  {{- end }}
  object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences &&
  object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'Dataset' &&
    !oldObject.metadata.?ownerReferences.orValue([]).exists(old, old.kind == 'Dataset' && old.uid == owner.uid)) ||
  !has(oldObject.metadata.deletionTimestamp) &&
  !{{ include "fluid-admission.isTakenUp" "oldObject" }} && (
    {{ include "fluid-admission.isTakenUp" "object" }} ||
    object.metadata.?labels[?'fluid.io/dataset-id'].hasValue() && !oldObject.metadata.?labels[?'fluid.io/dataset-id'].hasValue()))
{{- end }}

{{- define "fluid-admission.mustBeJudged" -}}
!{{ include "fluid-admission.isByFluid" . }} && (
  {{- include "fluid-admission.isEdit" . | nindent 2 }}) ||
{{ include "fluid-admission.isSetUp" . }}
{{- end }}
