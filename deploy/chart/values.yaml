image:
  # No image is published: build one from the Dockerfile and name it here.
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

# From docs/performance.md. There is no CPU limit, because throttling would delay pod creation.
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 256Mi}

nodeSelector: {}
tolerations: []
affinity: {}
# The default spreads replicas over nodes.
topologySpreadConstraints: []
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# The pods' ports. A private GKE cluster's firewall lets the API server reach only 443 and 10250.
ports:
  webhook: 8443
  admin: 8080
# Listens on IPv6 as well, which an IPv6 cluster needs and a node without it refuses.
ipv6: false

# Narrows the namespaces that we serve. Those labelled admission.fluid.io/skip=true are always left out.
namespaceSelector:
  matchLabels: {}
  matchExpressions: []

failurePolicy:
  # A missed patch can't be added later, and controllers retry.
  pods: Fail
  # Rules and repairs.
  rules: Ignore
timeoutSeconds: 10

# Rule id to deny, warn or off. See docs/rules.md.
rules: {}

log:
  format: json
  level: info

tls:
  # self-managed, cert-manager or secret. See docs/tls.md.
  mode: self-managed
  certManager:
    # The default is a CA of our own, made by cert-manager.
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

# A CronJob that runs `audit -A --fix`. It may patch any pod: read docs/security.md first.
audit:
  enabled: false
  schedule: "*/10 * * * *"
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}
