{{- if eq .Values.tls.mode "cert-manager" }}
{{- if not .Values.tls.certManager.issuerRef }}
# A CA between the self-signed issuer and our certificate keeps caBundle the same at each renewal,
# while the pods' mounted Secret lags behind.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: fluid-admission-self-signed, namespace: {{ .Release.Namespace | quote }}}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: fluid-admission-issuer, namespace: {{ .Release.Namespace | quote }}}
spec:
  isCA: true
  commonName: fluid-admission-issuer
  secretName: fluid-admission-issuer
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: fluid-admission-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "fluid-admission.metadata" . | nindent 2 }}
spec:
  ca: {secretName: fluid-admission-issuer}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "fluid-admission.metadata" . | nindent 2 }}
spec:
  secretName: fluid-admission-tls
  dnsNames: [fluid-admission.{{ .Release.Namespace }}.svc]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{- .Values.tls.certManager.issuerRef | default (dict "name" "fluid-admission") | toYaml | nindent 4 }}
{{- end }}
