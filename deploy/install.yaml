# Rendered from deploy/chart by `make manifests`; don't edit. docs/install.md says how to apply it.
---
apiVersion: v1
kind: Namespace
metadata:
  name: fluid-admission
  labels:
    app.kubernetes.io/name: fluid-admission
    app.kubernetes.io/component: webhook
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fluid-admission
  namespace: fluid-admission
  labels:
    app.kubernetes.io/name: fluid-admission
    app.kubernetes.io/component: webhook
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: fluid-admission
      app.kubernetes.io/component: webhook
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fluid-admission
  namespace: fluid-admission
  labels:
    app.kubernetes.io/name: fluid-admission
    app.kubernetes.io/component: webhook
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fluid-admission
  labels:
    app.kubernetes.io/name: fluid-admission
    app.kubernetes.io/component: webhook
rules:
  - apiGroups: [data.fluid.io]
    resources: [alluxioruntimes, cacheruntimeclasses, cacheruntimes, databackups, dataloads, datamigrates, dataprocesses, datasets, efcruntimes, goosefsruntimes, jindoruntimes, juicefsruntimes, thinruntimeprofiles, thinruntimes, vineyardruntimes]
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
  # To see whether a caller is a tenant's pod. Only metadata is asked for, but RBAC can't say so.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [alluxioruntime-controller, cacheruntime-controller, dataset-controller, efcruntime-controller, goosefsruntime-controller, jindoruntime-controller, juicefsruntime-controller, thinruntime-controller, vineyardruntime-controller]
    verbs: [list, watch]
  # The ValidatingAdmissionPolicy narrows this to caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [fluid-admission, 0-fluid-admission]
    verbs: [get, list, watch, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [fluid-admission]
    verbs: [get, list, watch, patch]
---
# Bind this in a namespace, so that its team can run `audit` and `explain` there. See docs/audit.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fluid-admission-reader
  labels:
    app.kubernetes.io/name: fluid-admission
    app.kubernetes.io/component: reader
rules:
  - apiGroups: [data.fluid.io]
    resources: [alluxioruntimes, cacheruntimeclasses, cacheruntimes, databackups, dataloads, datamigrates, dataprocesses, datasets, efcruntimes, goosefsruntimes, jindoruntimes, juicefsruntimes, thinruntimeprofiles, thinruntimes, vineyardruntimes]
    verbs: [get, list]
  - {apiGroups: [""], resources: [nodes, persistentvolumeclaims, persistentvolumes, pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps, serviceaccounts], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [get, list]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get, list]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [get, list]}
  - {apiGroups: [workload.fluid.io], resources: [advancedstatefulsets], verbs: [list]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations], verbs: [get, list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fluid-admission
  labels:
    app.kubernetes.io/name: fluid-admission
    app.kubernetes.io/component: webhook
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fluid-admission}
subjects:
  - {kind: ServiceAccount, name: fluid-admission, namespace: "fluid-admission"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fluid-admission
  namespace: fluid-admission
  labels:
    app.kubernetes.io/name: fluid-admission
    app.kubernetes.io/component: webhook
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
  name: fluid-admission
  namespace: fluid-admission
  labels:
    app.kubernetes.io/name: fluid-admission
    app.kubernetes.io/component: webhook
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fluid-admission}
subjects:
  - {kind: ServiceAccount, name: fluid-admission, namespace: "fluid-admission"}
---
apiVersion: v1
kind: Service
metadata:
  name: fluid-admission
  namespace: fluid-admission
  labels:
    app.kubernetes.io/name: fluid-admission
    app.kubernetes.io/component: webhook
spec:
  type: ClusterIP
  sessionAffinity: None
  internalTrafficPolicy: Cluster
  selector:
    app.kubernetes.io/name: fluid-admission
    app.kubernetes.io/component: webhook
  ports:
    - {name: webhook, port: 8443, targetPort: webhook, protocol: TCP}
    - {name: metrics, port: 8080, targetPort: metrics, protocol: TCP}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fluid-admission
  namespace: fluid-admission
  labels:
    app.kubernetes.io/name: fluid-admission
    app.kubernetes.io/component: webhook
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  revisionHistoryLimit: 10
  progressDeadlineSeconds: 600
  selector:
    matchLabels:
      app.kubernetes.io/name: fluid-admission
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fluid-admission
        app.kubernetes.io/component: webhook
    spec:
      restartPolicy: Always
      enableServiceLinks: false
      schedulerName: default-scheduler
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      serviceAccountName: fluid-admission
      dnsPolicy: ClusterFirst
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fluid-admission
              app.kubernetes.io/component: webhook
      containers:
        - name: webhook
          image: "fluid-admission:0.4.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - serve
            - --listen=0.0.0.0:8443
            - --drain=10s
            - --tls-secret=fluid-admission-ca
            - --caller-namespaces=kube-system
            - --admin-listen=0.0.0.0:8080
            - --log-format=json
            - --log-level=info
            - --fluid-version=auto
            - --fluid-namespace=fluid-system
            - --all-engines
          env:
            - name: FLUID_ADMISSION_MEMORY_LIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
          ports:
            - {name: webhook, containerPort: 8443, protocol: TCP}
            - {name: metrics, containerPort: 8080, protocol: TCP}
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
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 96Mi
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: fluid-admission
  labels:
    app.kubernetes.io/name: fluid-admission
    app.kubernetes.io/component: registration
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: components.admission.fluid.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /mutate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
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
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /mutate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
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
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /mutate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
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
  - name: engines.admission.fluid.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /mutate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
    reinvocationPolicy: Never
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}]
    objectSelector:
      matchExpressions:
        - {key: role, operator: In, values: ["alluxio-master","alluxio-worker","alluxio-fuse","efc-master","efc-worker","efc-fuse","goosefs-master","goosefs-worker","goosefs-fuse","jindofs-master","jindofs-worker","jindofs-fuse","juicefs-master","juicefs-worker","juicefs-fuse","thin-master","thin-worker","thin-fuse","vineyard-master","vineyard-worker","vineyard-fuse"]}
        - {key: release, operator: Exists}
        - {key: chart, operator: Exists}
  - name: references.admission.fluid.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /mutate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
    reinvocationPolicy: Never
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}]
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
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /mutate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
    reinvocationPolicy: Never
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
      - {operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs], scope: Namespaced}
    objectSelector:
      matchExpressions:
        - {key: targetDataset, operator: Exists}
        - {key: release, operator: Exists}
        - {key: role, operator: Exists}
  - name: migration-workers.admission.fluid.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /mutate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
    reinvocationPolicy: Never
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}]
    objectSelector:
      matchExpressions:
        - {key: fluid.io/operation, operator: Exists}
        - {key: targetDataset, operator: DoesNotExist}
  # Fluid's own webhook replaces the claims. Its configuration's name sorts after this one's, so it is called later.
  - name: sidecars.admission.fluid.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /mutate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
    reinvocationPolicy: Never
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}]
    objectSelector:
      matchLabels: {serverless.fluid.io/inject: "true"}
  - name: repairs.admission.fluid.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /mutate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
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
            !has(oldObject.metadata.deletionTimestamp) && !request.userInfo.username.matches('^system:serviceaccount:fluid-system:(alluxioruntime-controller|cacheruntime-controller|dataset-controller|efcruntime-controller|goosefsruntime-controller|jindoruntime-controller|juicefsruntime-controller|thinruntime-controller|vineyardruntime-controller)$')) &&
          (request.resource.resource == 'cacheruntimes' ||
            [object.?spec.?dataset, object.?spec.?from.?dataset, object.?spec.?to.?dataset].exists(dataset,
              dataset.hasValue() && dataset.value().?namespace.orValue('') == ''))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: fluid-admission
  labels:
    app.kubernetes.io/name: fluid-admission
    app.kubernetes.io/component: registration
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: rules.admission.fluid.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /validate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
    objectSelector: {}
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [data.fluid.io]
        apiVersions: [v1alpha1]
        resources: [alluxioruntimes, cacheruntimeclasses, cacheruntimes, databackups, dataloads, datamigrates, dataprocesses, datasets, efcruntimes, goosefsruntimes, jindoruntimes, juicefsruntimes, thinruntimeprofiles, thinruntimes, vineyardruntimes]
        scope: "*"
    matchConditions:
      - name: must-be-judged
        expression: >-
          request.operation == 'CREATE' ||
          !request.userInfo.username.matches('^system:serviceaccount:fluid-system:(alluxioruntime-controller|cacheruntime-controller|dataset-controller|efcruntime-controller|goosefsruntime-controller|jindoruntime-controller|juicefsruntime-controller|thinruntime-controller|vineyardruntime-controller)$') && (
            object.metadata.generation != oldObject.metadata.generation ||
            object.metadata.?annotations != oldObject.metadata.?annotations &&
            [object, oldObject].exists(version, version.metadata.?annotations.orValue({}).exists(key,
              (key.startsWith('admission.fluid.io/') || key == 'pvc.fluid.io/resources.requests.storage') &&
              object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key]))) ||
          !(request.resource.resource in ['datasets', 'cacheruntimeclasses', 'thinruntimeprofiles']) && (
            (!has(oldObject.metadata.deletionTimestamp) || request.resource.resource == 'thinruntimes') &&
            object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences &&
            object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'Dataset' &&
              !oldObject.metadata.?ownerReferences.orValue([]).exists(old, old.kind == 'Dataset' && old.uid == owner.uid)) ||
            !has(oldObject.metadata.deletionTimestamp) &&
            !oldObject.metadata.?finalizers.orValue([]).exists(finalizer, finalizer.contains('-controller-finalizer')) && (
              object.metadata.?finalizers.orValue([]).exists(finalizer, finalizer.contains('-controller-finalizer')) ||
              object.metadata.?labels[?'fluid.io/dataset-id'].hasValue() && !oldObject.metadata.?labels[?'fluid.io/dataset-id'].hasValue()))
  # The other writes can't harm Fluid, and must go through while the webhook is down.
  - name: warnings.admission.fluid.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /validate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
    objectSelector: {}
    rules:
      - operations: [UPDATE]
        apiGroups: [data.fluid.io]
        apiVersions: [v1alpha1]
        resources: [alluxioruntimes, cacheruntimeclasses, cacheruntimes, databackups, dataloads, datamigrates, dataprocesses, datasets, efcruntimes, goosefsruntimes, jindoruntimes, juicefsruntimes, thinruntimeprofiles, thinruntimes, vineyardruntimes]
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
          !has(oldObject.metadata.deletionTimestamp) && !request.userInfo.username.matches('^system:serviceaccount:fluid-system:(alluxioruntime-controller|cacheruntime-controller|dataset-controller|efcruntime-controller|goosefsruntime-controller|jindoruntime-controller|juicefsruntime-controller|thinruntime-controller|vineyardruntime-controller)$') && !(
          !request.userInfo.username.matches('^system:serviceaccount:fluid-system:(alluxioruntime-controller|cacheruntime-controller|dataset-controller|efcruntime-controller|goosefsruntime-controller|jindoruntime-controller|juicefsruntime-controller|thinruntime-controller|vineyardruntime-controller)$') && (
            object.metadata.generation != oldObject.metadata.generation ||
            object.metadata.?annotations != oldObject.metadata.?annotations &&
            [object, oldObject].exists(version, version.metadata.?annotations.orValue({}).exists(key,
              (key.startsWith('admission.fluid.io/') || key == 'pvc.fluid.io/resources.requests.storage') &&
              object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key]))) ||
          !(request.resource.resource in ['datasets', 'cacheruntimeclasses', 'thinruntimeprofiles']) && (
            (!has(oldObject.metadata.deletionTimestamp) || request.resource.resource == 'thinruntimes') &&
            object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences &&
            object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'Dataset' &&
              !oldObject.metadata.?ownerReferences.orValue([]).exists(old, old.kind == 'Dataset' && old.uid == owner.uid)) ||
            !has(oldObject.metadata.deletionTimestamp) &&
            !oldObject.metadata.?finalizers.orValue([]).exists(finalizer, finalizer.contains('-controller-finalizer')) && (
              object.metadata.?finalizers.orValue([]).exists(finalizer, finalizer.contains('-controller-finalizer')) ||
              object.metadata.?labels[?'fluid.io/dataset-id'].hasValue() && !oldObject.metadata.?labels[?'fluid.io/dataset-id'].hasValue())))
  # A Job that someone makes from a cron operation's CronJob. Before the first run, it crashes Fluid.
  - name: manual-runs.admission.fluid.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /validate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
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
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /validate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
    objectSelector:
      matchLabels: {fluid.io/jobPolicy: cron}
    rules:
      - {operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs], scope: Namespaced}
  # Fluid's last step before a DataMigrate starts. It is held while the copy would crash the controller.
  - name: migrations.admission.fluid.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /validate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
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
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /validate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
    objectSelector: {}
    rules:
      - {operations: [UPDATE], apiGroups: [data.fluid.io], apiVersions: [v1alpha1], resources: [thinruntimes/status], scope: Namespaced}
    matchConditions:
      - name: names-a-source
        expression: >-
          !request.userInfo.username.matches('^system:serviceaccount:fluid-system:(alluxioruntime-controller|cacheruntime-controller|dataset-controller|efcruntime-controller|goosefsruntime-controller|jindoruntime-controller|juicefsruntime-controller|thinruntime-controller|vineyardruntime-controller)$') &&
          object.?status.?mounts != oldObject.?status.?mounts &&
          object.?status.?mounts.orValue([]).exists(mount, mount.?mountPoint.orValue('').startsWith('dataset://'))
  # Only for warnings: a Namespace is never denied, and never waits for the webhook.
  - name: namespaces.admission.fluid.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service: {name: fluid-admission, namespace: "fluid-admission", port: 8443, path: /validate}
    namespaceSelector:
      matchExpressions:
        - {key: admission.fluid.io/skip, operator: NotIn, values: ["true"]}
    objectSelector: {}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [namespaces], scope: Cluster}
    matchConditions:
      - name: sets-an-annotation
        expression: >-
          object.metadata.?annotations.orValue({}).exists(key, key.startsWith('admission.fluid.io/') &&
            (request.operation == 'CREATE' || object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key]))
---
# A write holds its seat in the API server while it waits for its review. If the webhook's reads
# shared a priority level with other ServiceAccounts, their burst would leave it no seat to read with.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: fluid-admission
  labels:
    app.kubernetes.io/name: fluid-admission
    app.kubernetes.io/component: webhook
spec:
  matchingPrecedence: 1000
  priorityLevelConfiguration: {name: workload-high}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: fluid-admission, namespace: "fluid-admission"}
      resourceRules:
        - {verbs: [get, list, watch], apiGroups: [data.fluid.io], resources: ["*"], clusterScope: true, namespaces: ["*"]}
        - {verbs: [get, list, watch], apiGroups: ["", batch], resources: [namespaces, pods, cronjobs, jobs], clusterScope: true, namespaces: ["*"]}
---
# The right to patch a webhook configuration is the right to intercept any write in the cluster.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: fluid-admission
  name: fluid-admission
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - operations: [UPDATE]
        apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        scope: "*"
  matchConditions:
    - name: is-the-webhook
      expression: request.userInfo.username == 'system:serviceaccount:fluid-admission:fluid-admission'
  variables:
    - {name: new, expression: "dyn(object.?webhooks.orValue([]))"}
    - {name: old, expression: "dyn(oldObject.?webhooks.orValue([]))"}
  validations:
    - message: fluid-admission may change only caBundle, not a configuration's metadata
      expression: >-
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
    # Every key is compared, so that this also holds for fields that Kubernetes adds later.
    - message: fluid-admission may change only caBundle, not the rest of a webhook
      expression: >-
        variables.new.map(webhook, webhook.name) == variables.old.map(webhook, webhook.name) &&
        variables.new.all(new, variables.old.exists(old,
          size(new) == size(old) &&
          new.all(key, key == 'clientConfig' || key in old && new[key] == old[key]) &&
          new.clientConfig.?url == old.clientConfig.?url &&
          new.clientConfig.?service == old.clientConfig.?service))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: fluid-admission
  name: fluid-admission
spec:
  policyName: fluid-admission
  validationActions: [Deny]
