{{- $tls := .Values.tls }}
{{- $fromFiles := ne $tls.mode "self-managed" }}
{{- $any := ternary "[::]" "0.0.0.0" .Values.ipv6 }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fluid-admission.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "fluid-admission.selector" "webhook" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "fluid-admission.selector" "webhook" | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: fluid-admission
      {{- include "fluid-admission.pod" . | nindent 6 }}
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
            - --admin-listen={{ $any }}:{{ .Values.ports.admin }}
            - --drain=10s
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- if $fromFiles }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- else }}
            - --tls-secret=fluid-admission-ca
            {{- end }}
            {{- if $tls.clientCA.configMap }}
            - --client-ca=/client-ca/{{ $tls.clientCA.key }}
            {{- end }}
            {{- with include "fluid-admission.ruleFlags" . | trim }}
            {{- nindent 12 . }}
            {{- end }}
          ports:
            - {name: webhook, containerPort: {{ .Values.ports.webhook }}}
            - {name: metrics, containerPort: {{ .Values.ports.admin }}}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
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
        - {name: tls, secret: {secretName: {{ required "tls.mode=secret needs tls.secret.name" $tls.secret.name | quote }}}}
        {{- else if $fromFiles }}
        - {name: tls, secret: {secretName: fluid-admission-tls}}
        {{- end }}
        {{- with $tls.clientCA.configMap }}
        - {name: client-ca, configMap: {name: {{ quote . }}}}
        {{- end }}
      {{- end }}
