{{- $tls := .Values.tls }}
{{- $fromFiles := ne $tls.mode "self-managed" }}
{{- $any := ternary "[::]" "0.0.0.0" .Values.ipv6 }}
{{- if and .Values.hostNetwork (has 10250 (list (int .Values.ports.webhook) (int .Values.ports.admin))) }}
{{- fail "with hostNetwork, port 10250 is the kubelet's; choose another in ports" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fluid-admission.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    type: RollingUpdate
    {{- if and .Values.hostNetwork (gt (int .Values.replicaCount) 1) }}
    # A new pod can't start on a node where an old one holds the ports.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  {{- include "fluid-admission.deployed" (dict "root" . "component" "webhook") | nindent 2 }}
      serviceAccountName: fluid-admission
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- else }}
      dnsPolicy: ClusterFirst
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "fluid-admission.selector" "webhook" | nindent 14 }}
        {{- end }}
      containers:
        - name: webhook
          {{- include "fluid-admission.container" . | nindent 10 }}
          args:
            - serve
            - --listen={{ $any }}:{{ .Values.ports.webhook }}
            - --drain=10s
            {{- if $fromFiles }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- else }}
            - --tls-secret=fluid-admission-ca
            {{- end }}
            {{- if $tls.clientCA.configMap }}
            - --client-ca=/client-ca/{{ $tls.clientCA.key }}
            {{- else if kindIs "slice" (.Values.callers).namespaces }}
            - --caller-namespaces={{ join "," .Values.callers.namespaces }}
            {{- end }}
            {{- include "fluid-admission.daemonFlags" . | nindent 12 }}
          {{- include "fluid-admission.memoryLimit" .Values.resources | nindent 10 }}
          ports:
            - {name: webhook, containerPort: {{ .Values.ports.webhook }}, protocol: TCP}
            - {name: metrics, containerPort: {{ .Values.ports.admin }}, protocol: TCP}
          {{- include "fluid-admission.probes" . | nindent 10 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
      {{- if or $fromFiles $tls.clientCA.configMap }}
          volumeMounts:
            {{- if $fromFiles }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- if $tls.clientCA.configMap }}
            - {name: client-ca, mountPath: /client-ca, readOnly: true}
            {{- end }}
      volumes:
        {{- if eq $tls.mode "secret" }}
        - {name: tls, secret: {defaultMode: 420, secretName: {{ required "tls.mode=secret needs tls.secret.name" $tls.secret.name | quote }}}}
        {{- else if $fromFiles }}
        - {name: tls, secret: {defaultMode: 420, secretName: fluid-admission-tls}}
        {{- end }}
        {{- with $tls.clientCA.configMap }}
        - {name: client-ca, configMap: {defaultMode: 420, name: {{ quote . }}}}
        {{- end }}
      {{- end }}
