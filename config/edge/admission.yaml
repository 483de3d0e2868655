# kube-scheduler picks an extender's pods by a resource, and not by a label. These policies run in the
# site's API server, and need no webhook.
#
# No pod of a context gets past usc-slim. This needs Kubernetes 1.30.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: usc-slim}
spec:
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: usc.io/context, operator: Exists}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: joins-before-it-is-bound
      expression: oldObject == null || !has(object.spec.nodeName) && !oldObject.metadata.?labels[?'usc.io/context'].hasValue()
  validations:
    - expression: object.spec.containers.exists(c, has(c.resources.limits) && 'usc.io/context' in c.resources.limits)
      message: "spec.containers: at this site, a pod with the label usc.io/context needs the resource limit usc.io/context: 1"
    - expression: "!has(object.spec.nodeName)"
      message: "spec.nodeName: only the scheduler can check a context's rules; select the node with nodeSelector instead"
    - expression: object.spec.schedulerName == 'default-scheduler'
      message: "spec.schedulerName: at this site, only default-scheduler checks a context's rules"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: usc-slim}
spec: {policyName: usc-slim, validationActions: [Deny]}
---
# The label is enough. This needs Kubernetes 1.36; before that, write the limit in the pod template.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: usc-slim}
spec:
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: usc.io/context, operator: Exists}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  reinvocationPolicy: Never
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >
          Object{spec: Object.spec{containers: [Object.spec.containers{
            name: object.spec.containers[0].name,
            resources: Object.spec.containers.resources{requests: {'usc.io/context': '1'}, limits: {'usc.io/context': '1'}}
          }]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: usc-slim}
spec: {policyName: usc-slim}
