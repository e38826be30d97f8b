{{- /* Serves /metrics and /status. */ -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "hubsync.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  # Every pod is unready while the appliance is down, which is when metrics and status are wanted most.
  publishNotReadyAddresses: true
  selector:
    {{- include "hubsync.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: {{ int .Values.service.port }}
      targetPort: http
