# Health checks for Argo CD, as a patch of its ConfigMap argocd-cm. See docs/gitops.md.
data:
  resource.customizations.health.apps_Deployment: |
    local status = obj.status or {}
    if (status.observedGeneration or 0) < obj.metadata.generation then
      return {status = "Progressing", message = "The Deployment controller hasn't seen the latest change"}
    end
    -- USC reports a rollback as a missed deadline, so this comes before the pause.
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Progressing" and condition.reason == "ProgressDeadlineExceeded" then
        return {status = "Degraded", message = condition.message}
      end
    end
    if (obj.metadata.annotations or {})["usc.io/hold"] then
      return {status = "Progressing", message = "USC is releasing the new template"}
    end
    if obj.spec.paused then
      return {status = "Suspended", message = "The Deployment is paused"}
    end
    local updated = status.updatedReplicas or 0
    if updated < (obj.spec.replicas or 0) or updated < (status.replicas or 0) or (status.availableReplicas or 0) < updated then
      return {status = "Progressing", message = "Not every pod is current and available"}
    end
    return {status = "Healthy"}

  resource.customizations.health.usc.io_SchedulingContext: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "USC hasn't acted on the latest change"}
    end
    -- What a workload's manifests must fix can't count here, as they may be in a later sync wave.
    local workloads = {ServiceNotFound = true, EndpointsNotOptedIn = true, PodWithoutRevision = true, UnitWithoutPods = true}
    local health = {status = "Healthy"}
    for _, condition in ipairs(status.conditions or {}) do
      local own = condition.type == "Resolved" or condition.type == "Routed" and not workloads[condition.reason]
      if own and condition.status == "False" then
        return {status = "Degraded", message = condition.message}
      elseif condition.type == "Ready" then
        health.message = condition.message
      end
    end
    return health

  resource.customizations.health.usc.io_GrayRelease: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "USC hasn't acted on the latest change"}
    end
    local byPhase = {Progressing = "Progressing", Paused = "Suspended", Promoted = "Healthy"}
    return {status = byPhase[status.phase] or "Degraded", message = status.message}

  resource.customizations.health.usc.io_UnitMap: |
    local status = obj.status or {}
    local byStatus = {True = "Healthy", Unknown = "Progressing", False = "Degraded"}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" and status.observedGeneration == obj.metadata.generation then
        return {status = byStatus[condition.status], message = condition.message}
      end
    end
    return {status = "Progressing", message = "USC hasn't acted on the latest change"}
