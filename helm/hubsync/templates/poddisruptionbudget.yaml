{{- /* Keeps a replica running through node drains. */ -}}
{{- if and .Values.podDisruptionBudget (gt (int .Values.replicas) 1) -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "hubsync.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- if semverCompare ">=1.27.0-0" .Capabilities.KubeVersion.Version }}
  # An appliance outage makes every replica unready, and must not block drains.
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels:
      {{- include "hubsync.selectorLabels" . | nindent 6 }}
{{- end }}
