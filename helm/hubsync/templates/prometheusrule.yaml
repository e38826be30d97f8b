{{- /* Alerts. A standby posts nothing, so those about delivery look at the leader only. */ -}}
{{- if .Values.prometheusRule.enabled -}}
{{- $ours := printf "namespace=%q,service=%q" .Release.Namespace (include "hubsync.fullname" .) -}}
{{- $onLeader := printf "and on (instance) hubsync_leader{%s} == 1" $ours -}}
{{- $maxDelay := int .Values.prometheusRule.maxDelaySeconds -}}
{{- /* A quantile never exceeds the histogram's last bucket, and the window must outlast the gap between slow posts. */ -}}
{{- $slow := min $maxDelay 3600 -}}
{{- $window := max 900 (mul 3 $slow) -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "hubsync.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: hubsync
      rules:
        - alert: HubsyncNoLeader
          expr: absent(hubsync_leader{ {{- $ours -}} } == 1)
          for: 2m
          labels:
            severity: critical
            namespace: {{ .Release.Namespace | quote }}
          annotations:
            summary: No hubsync replica is leading, so pools no longer follow pods.
            description: Check that the pods run, are scraped and can update their Lease.
        - alert: HubsyncApplianceDown
          expr: max by (namespace, service, appliance) (hubsync_appliance_up{ {{- $ours -}} } {{ $onLeader }}) == 0
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: {{ `hubsync cannot use the appliance {{ $labels.appliance }}.` }}
            description: The body of /readyz and the log give the cause.
        - alert: HubsyncChangeUndelivered
          expr: max by (namespace, service, appliance) (hubsync_oldest_undelivered_change_seconds{ {{- $ours -}} } {{ $onLeader }}) > {{ $maxDelay }}
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: {{ `A change has waited {{ $value | humanizeDuration }} for {{ $labels.appliance }}.` }}
            description: Pools may hold dead members. `hubsync status` shows which tenants are behind.
        - alert: HubsyncSlow
          expr: histogram_quantile(0.9, sum by (namespace, service, appliance, le) (rate(hubsync_sync_latency_seconds_bucket{ {{- $ours -}} }[{{ $window }}s]))) >= {{ $slow }}
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: {{ `A tenth of changes take {{ $value | humanizeDuration }} or more to reach {{ $labels.appliance }}.` }}
            description: Check the appliance's load, and whether another AS3 client is holding its lock.
        - alert: HubsyncPostsFailing
          expr: sum by (namespace, service, appliance) (rate(hubsync_posts_total{ {{- $ours }},outcome="failed"}[5m])) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: {{ `Posts to {{ $labels.appliance }} keep failing.` }}
            description: The log has the outcome of each post.
        - alert: HubsyncTenantsStuck
          expr: max by (namespace, service, appliance, state) (hubsync_tenants{ {{- $ours }},state=~"degraded|waiting|held|rejected|invalid"} {{ $onLeader }}) > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: {{ `Tenants on {{ $labels.appliance }} are {{ $labels.state }}.` }}
            description: Events on the hub ConfigMap and `hubsync status` give the reason and the fix.
        - alert: HubsyncWatchesFailing
          expr: max by (namespace, service, kind) (hubsync_watches{ {{- $ours }},state="failing"}) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: {{ `hubsync cannot watch {{ $labels.kind }}.` }}
            description: The pools concerned keep their last members. The log names the namespace; check RBAC there.
        - alert: HubsyncProblems
          expr: max by (namespace, service, reason) (hubsync_problems{ {{- $ours -}} } {{ $onLeader }}) > 0
          for: 30m
          labels:
            severity: info
          annotations:
            summary: {{ `hubsync reports {{ $labels.reason }}.` }}
            description: Events on the hub ConfigMap and `hubsync status` say where.
{{- end }}
