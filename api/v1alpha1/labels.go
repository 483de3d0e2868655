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
	// AnnotationAffinity is a digest of the node affinity that admission copied into a pod.
	AnnotationAffinity = "usc.io/affinity"
	// AnnotationDeletionCost repeats the pod-deletion-cost that USC set, to tell it from a user's own.
	AnnotationDeletionCost = "usc.io/deletion-cost"
	// AnnotationRetried makes a ReplicaSet whose pods were refused try again after its context changed.
	AnnotationRetried = "usc.io/retried"
	// AnnotationDeparting holds when a pod's deletion was asked for. Routes leave the pod from then.
	AnnotationDeparting = "usc.io/departing"
	// AnnotationTraceparent holds the W3C traceparent of the decision behind an object.
	AnnotationTraceparent = "usc.io/traceparent"
)
