package v1alpha1

// Condition types of a SchedulingContext. A UnitMap has the first three, and a GrayRelease those and ConditionReleased.
const (
	// ConditionReady sums up the others.
	ConditionReady = "Ready"
	// ConditionReconciling is present, and true, while the object isn't ready and may yet come to be.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is present, and true, while the object can't be ready until someone changes something.
	ConditionStalled = "Stalled"
	// ConditionResolved is true when the ComputeProfile and UnitMap exist and all constraints compile.
	ConditionResolved = "Resolved"
	// ConditionConstraintsMet is true when every pod is placed and still matches the constraints.
	ConditionConstraintsMet = "ConstraintsMet"
	// ConditionRouted is true when callers get the plan. It is present only with spec.traffic.
	ConditionRouted = "Routed"
	// ConditionReleased is true when the Deployment runs its current template. It is present only
	// with spec.release, or while the removal of that has stranded a template.
	ConditionReleased = "Released"
)
