{{- $pods := include "fluid-admission.webhook" (list . "/mutate" .Values.failurePolicy.pods) }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- /* The API server calls mutating configurations in the order of their names. */}}
  name: {{ if (.Values.registration).first }}0-{{ end }}fluid-admission
  {{- include "fluid-admission.registrationMetadata" . | nindent 2 }}
webhooks:
  - name: components.admission.fluid.io
    {{- $pods | nindent 4 }}
    reinvocationPolicy: Never
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
    objectSelector:
      matchExpressions:
        - {key: cacheruntime.fluid.io/name, operator: Exists}
        - {key: cacheruntime.fluid.io/component-name, operator: Exists}
        - {key: statefulset.kubernetes.io/pod-name, operator: Exists}
  # Apart from masters and workers, because a match condition costs the API server more than the call.
  - name: clients.admission.fluid.io
    {{- $pods | nindent 4 }}
    reinvocationPolicy: Never
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
    objectSelector:
      matchExpressions:
        - {key: cacheruntime.fluid.io/name, operator: Exists}
        - {key: cacheruntime.fluid.io/component-name, operator: Exists}
        - {key: statefulset.kubernetes.io/pod-name, operator: DoesNotExist}
    matchConditions:
      # A reference Dataset's client has the same labels, but another owner.
      - name: owned-by-its-component
        expression: >-
          object.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.?controller.orValue(false) &&
            owner.name == object.metadata.labels['cacheruntime.fluid.io/component-name'])
  - name: loaders.admission.fluid.io
    {{- $pods | nindent 4 }}
    reinvocationPolicy: Never
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
      - {operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs], scope: Namespaced}
    objectSelector:
      matchLabels: {fluid.io/managed-by: fluid}
      matchExpressions:
        - {key: targetDataset, operator: Exists}
    matchConditions:
      # Other engines' loaders and DataProcess Jobs have the same labels.
      - name: is-a-cache-loader
        expression: >-
          object.spec.?template.spec.orValue(object.spec).?containers.orValue([]).exists(container,
            container.?name.orValue('') == 'dataloader' &&
            container.?env.orValue([]).exists(variable, variable.?name.orValue('') == 'FLUID_DATALOAD_DATA_PATH'))
  {{- if include "fluid-admission.allEngines" . }}
  {{- $others := include "fluid-admission.webhook" (list . "/mutate" (.Values.failurePolicy.otherPods | default "Ignore")) }}
  {{- $pod := `{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}` }}
  - name: engines.admission.fluid.io
    {{- $others | nindent 4 }}
    reinvocationPolicy: Never
    rules: [{{ $pod }}]
    objectSelector:
      matchExpressions:
        - {key: role, operator: In, values: {{ include "fluid-admission.roles" . }}}
        - {key: release, operator: Exists}
        - {key: chart, operator: Exists}
  - name: references.admission.fluid.io
    {{- $others | nindent 4 }}
    reinvocationPolicy: Never
    rules: [{{ $pod }}]
    objectSelector:
      matchExpressions:
        - {key: cacheruntime.fluid.io/name, operator: Exists}
        - {key: cacheruntime.fluid.io/component-name, operator: Exists}
        - {key: statefulset.kubernetes.io/pod-name, operator: DoesNotExist}
    matchConditions:
      - name: copies-a-client
        expression: object.metadata.?ownerReferences.orValue([]).exists(owner, owner.name.endsWith('-fuse'))
  # An operation's podMetadata can change the values of these labels, but can't remove them.
  - name: operations.admission.fluid.io
    {{- $others | nindent 4 }}
    reinvocationPolicy: Never
    rules:
      - {{ $pod }}
      - {operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs], scope: Namespaced}
    objectSelector:
      matchExpressions:
        - {key: targetDataset, operator: Exists}
        - {key: release, operator: Exists}
        - {key: role, operator: Exists}
  - name: migration-workers.admission.fluid.io
    {{- $others | nindent 4 }}
    reinvocationPolicy: Never
    rules: [{{ $pod }}]
    objectSelector:
      matchExpressions:
        - {key: fluid.io/operation, operator: Exists}
        - {key: targetDataset, operator: DoesNotExist}
  # Fluid's own webhook replaces the claims. Its configuration's name sorts after this one's, so it is called later.
  - name: sidecars.admission.fluid.io
    {{- $others | nindent 4 }}
    reinvocationPolicy: Never
    rules: [{{ $pod }}]
    objectSelector:
      matchLabels: {serverless.fluid.io/inject: "true"}
  {{- end }}
  - name: repairs.admission.fluid.io
    {{- include "fluid-admission.webhook" (list . "/mutate" .Values.failurePolicy.rules) | nindent 4 }}
    reinvocationPolicy: Never
    objectSelector: {}
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [data.fluid.io]
        apiVersions: [v1alpha1]
        resources: [cacheruntimes, dataloads, datamigrates, dataprocesses]
        scope: "*"
    matchConditions:
      # One condition, because each costs the API server a conversion of the object.
      - name: may-need-a-repair
        expression: >-
          (request.operation == 'CREATE' || object.?spec != oldObject.?spec &&
            !has(oldObject.metadata.deletionTimestamp) && !{{ include "fluid-admission.isByFluid" . }}) &&
          (request.resource.resource == 'cacheruntimes' ||
            [object.?spec.?dataset, object.?spec.?from.?dataset, object.?spec.?to.?dataset].exists(dataset,
              dataset.hasValue() && dataset.value().?namespace.orValue('') == ''))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: fluid-admission
  {{- include "fluid-admission.registrationMetadata" . | nindent 2 }}
webhooks:
  - name: rules.admission.fluid.io
    {{- include "fluid-admission.webhook" (list . "/validate" .Values.failurePolicy.rules) | nindent 4 }}
    objectSelector: {}
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [data.fluid.io]
        apiVersions: [v1alpha1]
        resources: {{ include "fluid-admission.kinds" . }}
        scope: "*"
    matchConditions:
      - name: must-be-judged
        expression: >-
          request.operation == 'CREATE' ||
          {{- include "fluid-admission.mustBeJudged" . | nindent 10 }}
  # The other writes can't harm Fluid, and must go through while the webhook is down.
  - name: warnings.admission.fluid.io
    {{- include "fluid-admission.webhook" (list . "/validate" "Ignore") | nindent 4 }}
    objectSelector: {}
    rules:
      - operations: [UPDATE]
        apiGroups: [data.fluid.io]
        apiVersions: [v1alpha1]
        resources: {{ include "fluid-admission.kinds" . }}
        scope: "*"
      - operations: [DELETE]
        apiGroups: [data.fluid.io]
        apiVersions: [v1alpha1]
        resources: [cacheruntimeclasses, thinruntimeprofiles, thinruntimes]
        scope: "*"
    matchConditions:
      - name: may-draw-a-warning
        expression: >-
          request.operation == 'DELETE' ||
          !has(oldObject.metadata.deletionTimestamp) && !{{ include "fluid-admission.isByFluid" . }} && !(
          {{- include "fluid-admission.mustBeJudged" . | nindent 10 }})
  # A Job that someone makes from a cron operation's CronJob. Before the first run, it crashes Fluid.
  - name: manual-runs.admission.fluid.io
    {{- include "fluid-admission.webhook" (list . "/validate" .Values.failurePolicy.rules) | nindent 4 }}
    objectSelector:
      matchExpressions:
        - {key: cronjob, operator: Exists}
        - {key: targetDataset, operator: Exists}
        - {key: release, operator: Exists}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs], scope: Namespaced}
    matchConditions:
      # A controller manager that has another user's name is known by its annotation. A backup tool
      # copies that annotation, but runs as a ServiceAccount.
      - name: is-not-scheduled
        expression: >-
          request.operation == 'UPDATE' ?
            object.metadata.?labels.?cronjob.hasValue() &&
            object.metadata.?labels.?cronjob != oldObject.metadata.?labels.?cronjob :
          !(request.userInfo.username in ['system:serviceaccount:kube-system:cronjob-controller', 'system:kube-controller-manager'] ||
            !request.userInfo.username.startsWith('system:serviceaccount:') &&
            'batch.kubernetes.io/cronjob-scheduled-timestamp' in object.metadata.?annotations.orValue({}))
  # The same crash, where an earlier CronJob has left its Jobs behind.
  - name: cronjobs.admission.fluid.io
    {{- include "fluid-admission.webhook" (list . "/validate" .Values.failurePolicy.rules) | nindent 4 }}
    objectSelector:
      matchLabels: {fluid.io/jobPolicy: cron}
    rules:
      - {operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs], scope: Namespaced}
  # Fluid's last step before a DataMigrate starts. It is held while the copy would crash the controller.
  - name: migrations.admission.fluid.io
    {{- include "fluid-admission.webhook" (list . "/validate" .Values.failurePolicy.rules) | nindent 4 }}
    objectSelector: {}
    rules:
      - {operations: [UPDATE], apiGroups: [data.fluid.io], apiVersions: [v1alpha1], resources: [datasets/status], scope: Namespaced}
    matchConditions:
      - name: starts-a-migration
        expression: >-
          object.?status.?operationRef.?DataMigrate.orValue('').size() >
          oldObject.?status.?operationRef.?DataMigrate.orValue('').size()
  # Fluid takes a source from here while a ThinRuntime has no Dataset, so a tenant could name a private one.
  - name: sources.admission.fluid.io
    {{- include "fluid-admission.webhook" (list . "/validate" .Values.failurePolicy.rules) | nindent 4 }}
    objectSelector: {}
    rules:
      - {operations: [UPDATE], apiGroups: [data.fluid.io], apiVersions: [v1alpha1], resources: [thinruntimes/status], scope: Namespaced}
    matchConditions:
      - name: names-a-source
        expression: >-
          !{{ include "fluid-admission.isByFluid" . }} &&
          object.?status.?mounts != oldObject.?status.?mounts &&
          object.?status.?mounts.orValue([]).exists(mount, mount.?mountPoint.orValue('').startsWith('dataset://'))
  # Only for warnings: a Namespace is never denied, and never waits for the webhook.
  - name: namespaces.admission.fluid.io
    {{- include "fluid-admission.webhook" (list . "/validate" "Ignore") | nindent 4 }}
    objectSelector: {}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [namespaces], scope: Cluster}
    matchConditions:
      - name: sets-an-annotation
        expression: >-
          object.metadata.?annotations.orValue({}).exists(key, key.startsWith('admission.fluid.io/') &&
            (request.operation == 'CREATE' || object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key]))
