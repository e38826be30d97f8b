apiVersion: v2
name: hubsync
description: Keeps an F5 BIG-IP in step with Kubernetes, from AS3 templates in hub ConfigMaps
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.23.0-0'
keywords: [f5, bigip, as3, load-balancer]
