{{- /*
Admission asks for the rights to what a context's new spec does. This asks for those to what it stops doing. It is a policy,
so that a context can be deleted while no controller runs. Deleting counts as a right too, as Kubernetes' own controllers have no other.
*/}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: usc-contexts
  labels:
    {{- include "usc.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [usc.io], apiVersions: [v1alpha1], resources: [schedulingcontexts], operations: [UPDATE, DELETE]}
  matchConditions:
    - name: routed
      expression: oldObject.?spec.?traffic.hasValue() && !has(oldObject.metadata.deletionTimestamp)
  variables:
    # A new owner would have the garbage collector delete it.
    - name: ends
      expression: >-
        object == null || dyn(object.metadata).?ownerReferences.orValue([]).exists(
          owner, !(owner in dyn(oldObject.metadata).?ownerReferences.orValue([])))
    - {name: provider, expression: "oldObject.spec.traffic.?provider.orValue('Istio')"}
    - name: routes
      expression: >-
        {'Istio': ['networking.istio.io', 'virtualservices'], 'GatewayAPI': ['gateway.networking.k8s.io', 'httproutes'],
          'SMI': ['split.smi-spec.io', 'trafficsplits']}[variables.provider]
    - {name: deployment, expression: "oldObject.spec.?release.?deployment.orValue(oldObject.metadata.name)"}
  validations:
    - expression: >-
        !variables.ends && object.?spec.?traffic.hasValue() && object.spec.traffic.?provider.orValue('Istio') == variables.provider ||
        ['create', 'delete'].exists(verb,
          authorizer.group(variables.routes[0]).resource(variables.routes[1]).namespace(request.namespace).check(verb).allowed())
      messageExpression: >-
        'spec.traffic: USC would delete ' + variables.routes[1] + '.' + variables.routes[0] + ' on your behalf, which you may not do'
      reason: Forbidden
    - expression: >-
        !has(oldObject.spec.release) ||
        !variables.ends && object.?spec.?release.hasValue() && object.spec.release.?deployment.orValue(oldObject.metadata.name) == variables.deployment ||
        ['patch', 'delete'].exists(verb,
          authorizer.group('apps').resource('deployments').namespace(request.namespace).name(variables.deployment).check(verb).allowed())
      messageExpression: >-
        'spec.release: USC would stop releasing Deployment ' + variables.deployment + ' on your behalf, which you may not patch'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: usc-contexts
  labels:
    {{- include "usc.labels" . | nindent 4 }}
spec:
  policyName: usc-contexts
  validationActions: [Deny]
