apiVersion: v2
name: usc
description: Placement, traffic weights, multi-active routing and gray releases from one SchedulingContext
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.34.0-0"
keywords: [scheduler, istio, canary, multi-active]
