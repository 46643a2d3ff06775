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
  # For the label admission.fluid.io/mode.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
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
          image: "fluid-admission:0.3.0"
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
            - --admin-listen=0.0.0.0:8080
            - --log-format=json
            - --log-level=info
            - --fluid-version=auto
            - --fluid-namespace=fluid-system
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
  - name: repairs.admission.fluid.io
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
          (request.operation != 'UPDATE' || !has(oldObject.metadata.deletionTimestamp)) &&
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
    failurePolicy: Ignore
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
      - operations: [DELETE]
        apiGroups: [data.fluid.io]
        apiVersions: [v1alpha1]
        resources: [cacheruntimeclasses, thinruntimeprofiles, thinruntimes]
        scope: "*"
    matchConditions:
      # Of the objects that are being deleted, only a ThinRuntime can be updated wrongly.
      - name: may-break-a-rule
        expression: >-
          request.operation != 'UPDATE' || !has(oldObject.metadata.deletionTimestamp) ||
          request.resource.resource == 'thinruntimes'
  # Fluid's last step before a DataMigrate starts. It is held while the copy would crash the controller.
  - name: migrations.admission.fluid.io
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
      - {operations: [UPDATE], apiGroups: [data.fluid.io], apiVersions: [v1alpha1], resources: [datasets/status], scope: Namespaced}
    matchConditions:
      - name: starts-a-migration
        expression: >-
          object.?status.?operationRef.?DataMigrate.orValue('').size() >
          oldObject.?status.?operationRef.?DataMigrate.orValue('').size()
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
