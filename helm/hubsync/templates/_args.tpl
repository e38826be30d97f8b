{{/* The agent's command line, as a YAML list. */}}

{{- define "hubsync.args" -}}
{{- $v := .Values }}
{{- $flags := dict
  "bigip-url" $v.bigip.urls
  "credentials-directory" "/etc/hubsync/credentials"
  "bigip-cert-sha256" $v.bigip.certSha256
  "bigip-ca-file" (and $v.bigip.ca.configMap "/etc/hubsync/ca/ca.crt")
  "trusted-certs-cfgmap" $v.bigip.trustedCertsConfigMap
  "insecure" $v.bigip.insecure
  "namespace" $v.hub.namespaces
  "namespace-label" $v.hub.namespaceLabel
  "all-namespaces" $v.hub.allNamespaces
  "hubmode" $v.hub.hubmode
  "override-as3-declaration" $v.hub.overrideConfigMap
  "pool-member-type" $v.members.type
  "member-updates" $v.members.updates
  "endpoint-source" $v.members.endpointSource
  "node-label-selector" $v.members.nodeLabelSelector
  "pod-graceful-shutdown" $v.members.gracefulShutdown
  "certificate-secrets" (not (empty ($v.certificates).secrets))
  "local-cluster-name" ($v.clusters).localName
  "flannel-name" ($v.network).flannelTunnel
  "cilium-name" ($v.network).ciliumTunnel
  "openshift-sdn-name" ($v.network).openshiftSdnTunnel
  "readiness-gate" $v.readinessGate.enabled
  "readiness-gate-timeout" $v.readinessGate.timeoutSeconds
  "owner-id" $v.sync.ownerId
  "delete-delay" $v.sync.deleteDelaySeconds
  "max-deletions" $v.sync.maxDeletions
  "verify-interval" $v.sync.verifyIntervalSeconds
  "http-listen-address" "0.0.0.0:8080"
  "log-level" $v.logLevel
}}
{{- $clusters := list }}
{{- range $name, $_ := ($v.clusters).others }}
  {{- $clusters = append $clusters (printf "%s=/etc/hubsync/clusters/%s/kubeconfig" $name $name) }}
{{- end }}
{{- $_ := set $flags "cluster" $clusters }}
{{- with ($v.network).staticRoutes }}
  {{- if .enabled }}
    {{- $_ := set $flags "static-routing-mode" true }}
    {{- $_ = set $flags "orchestration-cni" .cni }}
    {{- $_ = set $flags "bigip-partition" .partition }}
    {{- $_ = set $flags "shared-static-routes" .shared }}
    {{- $_ = set $flags "static-route-node-cidr" .nodeCidr }}
  {{- end }}
{{- end }}
{{- if include "hubsync.electsLeader" . }}
  {{- $_ := set $flags "leader-elect" true }}
  {{- $_ = set $flags "leader-elect-namespace" .Release.Namespace }}
  {{- $_ = set $flags "leader-elect-name" (include "hubsync.fullname" .) }}
{{- end }}

{{- /* A list repeats its flag. Null, false and empty are left out, but 0 is a setting. */}}
{{- $args := list }}
{{- range $flag, $setting := $flags }}
  {{- range $value := kindIs "slice" $setting | ternary $setting (list $setting) }}
    {{- if has (kindOf $value) (list "int" "int64" "float64") }}
      {{- $args = append $args (printf "--%s=%d" $flag (int64 $value)) }}
    {{- else if $value }}
      {{- $args = append $args (printf "--%s=%v" $flag $value) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- concat $args ($v.extraArgs | default list) | toYaml }}
{{- end }}
