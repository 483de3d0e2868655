package v1alpha1

// Set by users.
const (
	// LabelContext on a pod template joins its pods to the named SchedulingContext.
	LabelContext = "usc.io/context"
	// AnnotationScoreOverride on a pod replaces the capacity score that its node would give it.
	AnnotationScoreOverride = "usc.io/capacity-score-override"
)

// Set by USC.
const (
	// LabelCapacityScore holds a pod's capacity score.
	LabelCapacityScore = "usc.io/capacity-score"
	// LabelUnit names the unit that a pod runs in.
	LabelUnit = "usc.io/unit"
	// AnnotationNodeID holds the node-id of a pod's node.
	AnnotationNodeID = "usc.io/node-id"
	// AnnotationTraceparent holds the W3C traceparent of the decision behind an object.
	AnnotationTraceparent = "usc.io/traceparent"
)
