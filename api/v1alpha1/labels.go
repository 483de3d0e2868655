package v1alpha1

// Set by users.
const (
	// LabelContext on a pod template joins its pods to the named SchedulingContext.
	LabelContext = "usc.io/context"
	// AnnotationScoreOverride on a pod replaces the capacity score that its node would give it.
	AnnotationScoreOverride = "usc.io/capacity-score-override"
	// AnnotationPCIeBandwidth on a Node declares its NUMA zones' bandwidth, as 64G or 0=64G,1=32G.
	AnnotationPCIeBandwidth = "usc.io/pcie-bandwidth"
	// AnnotationThroughMesh on an HTTPRoute or GRPCRoute says that its calls to a Service go on through that Service's routes.
	AnnotationThroughMesh = "usc.io/through-mesh"
)

// Set by USC.
const (
	// LabelCapacityScore holds a pod's capacity score.
	LabelCapacityScore = "usc.io/capacity-score"
	// LabelUnit names the unit that a pod runs in.
	LabelUnit = "usc.io/unit"
	// LabelRegion and LabelZone repeat the place of a pod's node, under a UnitMap. Unlike the unit's
	// name, no edit of the map changes them, so a Service that selects on them keeps its meaning.
	LabelRegion = "usc.io/region"
	LabelZone   = "usc.io/zone"
	// AnnotationNodeID holds the node-id of a pod's node.
	AnnotationNodeID = "usc.io/node-id"
	// AnnotationAffinity is a digest of the node affinity that admission copied into a pod.
	AnnotationAffinity = "usc.io/affinity"
	// AnnotationDeletionCost repeats the pod-deletion-cost that USC set, to tell it from a user's own.
	AnnotationDeletionCost = "usc.io/deletion-cost"
	// AnnotationRetried makes a ReplicaSet whose pods were refused try again, after its context changed or admission came back.
	AnnotationRetried = "usc.io/retried"
	// AnnotationDeparting holds when a pod's deletion was asked for. Routes leave the pod from then.
	AnnotationDeparting = "usc.io/departing"
	// AnnotationPCIeDetected on a Node holds what usc-topology found. AnnotationPCIeBandwidth overrides it.
	AnnotationPCIeDetected = "usc.io/pcie-bandwidth-detected"
	// AnnotationNUMAZones lists the NUMA zones that a pod's kubelet may have chosen.
	// Where its containers differ, each has a list, and semicolons part them.
	AnnotationNUMAZones = "usc.io/numa-zones"
	// AnnotationNUMAReport names the last NodeResourceTopology from before a pod was bound, and says
	// whether pods accounted for all that it had in use.
	AnnotationNUMAReport = "usc.io/numa-report"
	// AnnotationPCIeReserved holds the bytes a second that a pod has reserved.
	AnnotationPCIeReserved = "usc.io/pcie-reserved"
	// AnnotationAdmitted and AnnotationScheduled hold when those steps began for a pod, and how long they took.
	AnnotationAdmitted  = "usc.io/admitted"
	AnnotationScheduled = "usc.io/scheduled"
	// AnnotationTraceparent holds the W3C traceparent of the decision behind an object.
	AnnotationTraceparent = "usc.io/traceparent"
)
