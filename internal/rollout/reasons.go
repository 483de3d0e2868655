package rollout

// The reasons that are given or read in more than one place.
const (
	reasonNotRouted        = "NotRouted"
	reasonQueued           = "Queued"
	reasonPaused           = "Paused"
	reasonAwaitingApproval = "AwaitingApproval"
	reasonScaling          = "Scaling"
	reasonHandingOver      = "HandingOver"
	reasonHandOverStalled  = "HandOverStalled"
	reasonLeftPaused       = "LeftPaused"
	reasonPromoted         = "Promoted"
	reasonUndone           = "Undone"
	reasonRecreate         = "RecreateStrategy"
)

// RecreateMessage says why a Deployment with that strategy can't be released.
const RecreateMessage = "the strategy Recreate forbids two versions at once, which a gray release needs; use RollingUpdate, or remove spec.release from the context"

// ReasonConstraintFailed is the reason of a release whose template fails a pod constraint.
const ReasonConstraintFailed = "ConstraintFailed"
