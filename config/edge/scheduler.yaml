# The site's own kube-scheduler takes this as --config, on the machine that runs usc-slim.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
# Otherwise the extender sees only a sample of a large site's nodes.
percentageOfNodesToScore: 100
extenders:
  - urlPrefix: http://127.0.0.1:8470/extender
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    # A context's preferences outweigh the scheduler's own scores.
    weight: 100
    nodeCacheCapable: true
    httpTimeout: 5s
    # While usc-slim is down, the pods of contexts wait rather than break their rules.
    ignorable: false
    # Other pods never reach usc-slim. admission.yaml gives this resource to the pods of contexts.
    managedResources:
      - {name: usc.io/context, ignoredByScheduler: true}
