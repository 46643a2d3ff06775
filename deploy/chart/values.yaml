image:
  # A release's chart names that release's image. With the chart in the source, name an image that you have built.
  repository: fluid-admission
  # The default is the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Renders the Namespace, with the restricted Pod Security level. For `helm template`; with
# `helm install`, use --create-namespace instead.
createNamespace: false

replicaCount: 2
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# From docs/performance.md. There is no CPU limit, because throttling would delay pod creation. The
# cache takes at most a third of the memory limit.
resources:
  requests: {cpu: 50m, memory: 96Mi}
  limits: {memory: 256Mi}

nodeSelector: {}
tolerations: []
affinity: {}
# The default spreads replicas over nodes.
topologySpreadConstraints: []
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# Runs the webhook in the nodes' network, for clusters whose API server can't reach pods, such as EKS
# with Calico. Both ports must then be free on the nodes. See "Managed clusters" in docs/install.md.
hostNetwork: false
# The pods' ports. On a private GKE cluster, set webhook to 10250, which its firewall leaves open.
ports:
  webhook: 8443
  admin: 8080
# Listens on IPv6 as well, which an IPv6 cluster needs and a node without it refuses.
ipv6: false

registration:
  # Names the mutating configuration 0-fluid-admission, so that it is called before other webhooks.
  # Set it if podMetadata has a label or annotation that switches on an injector.
  first: false
  # For both webhook configurations. They get admissions.enforcer/disabled: "true", for AKS, unless
  # it is set here.
  annotations: {}

# Narrows the namespaces that are served. Those labelled admission.fluid.io/skip=true are always left out.
namespaceSelector:
  matchLabels: {}
  matchExpressions: []

failurePolicy:
  # A missed patch can't be added later, and controllers retry.
  pods: Fail
  # New specs, edits of a spec, and Fluid's set-up. With Ignore, one that the webhook couldn't judge is
  # stored, even if it crashes Fluid. Deletions, scaling and Fluid's upkeep never wait for the webhook.
  rules: Fail
  # The pods that patches.allEngines adds. An outage must not block a mount that worked before.
  otherPods: Ignore
timeoutSeconds: 10

fluid:
  # auto, any, or a version such as "1.0.8" or "1.1". See docs/versions.md.
  version: auto
  # Where Fluid's controllers run. Their writes are told from users' by their ServiceAccounts.
  namespace: fluid-system

patches:
  # Gives a runtime's labels, annotations and pull secrets to the pods of every engine, not only to
  # those of a CacheRuntime. See docs/patches.md.
  allEngines: true

# Rule id to deny, warn or off. The id all sets every rule. See docs/rules.md.
rules: {}

log:
  format: json
  level: info

tls:
  # self-managed, cert-manager or secret. See docs/tls.md.
  mode: self-managed
  certManager:
    # The default is a CA that cert-manager makes for this release.
    issuerRef: {}
  secret:
    # A kubernetes.io/tls Secret of yours, for fluid-admission.NAMESPACE.svc.
    name: ""
    # The PEM certificate of its CA.
    caBundle: ""
  clientCA:
    # A ConfigMap with the CA of the API server's client certificate. Other callers are then refused.
    configMap: ""
    key: ca.crt

callers:
  # Without tls.clientCA, the webhook refuses calls from pods, except those on the host's network and
  # those in these namespaces. On GKE and AKS the API server calls through pods in kube-system.
  namespaces: [kube-system]

networkPolicy:
  enabled: false
  # NetworkPolicy peers. An empty list allows any source on that port.
  webhookFrom: []
  metricsFrom: []

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# A controller that applies edits of podMetadata to running pods, and wakes stuck reference Datasets.
# See docs/sync.md.
sync:
  enabled: false
  replicaCount: 1
  # The most objects that each replica writes in a second.
  rate: 50
  resources:
    requests: {cpu: 20m, memory: 80Mi}
    limits: {memory: 256Mi}

# A CronJob that runs `audit -A --fix`. See docs/audit.md.
audit:
  enabled: false
  schedule: "*/10 * * * *"
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}

# Runs `audit -A --every` with a read-only account, for metrics of what is wrong now. See docs/audit.md.
monitor:
  enabled: false
  # The pause between audits.
  interval: 5m
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 256Mi}
