apiVersion: v1
kind: Service
metadata:
  {{- include "fluid-admission.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "fluid-admission.selector" "webhook" | nindent 4 }}
  ports:
    - {name: webhook, port: 8443, targetPort: webhook}
    - {name: metrics, port: 8080, targetPort: metrics}
