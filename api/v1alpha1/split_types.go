package v1alpha1

// SplitMode says what the routes do with a candidate.
// +kubebuilder:validation:Enum=Pinned;Open;HandingOver;Withdrawn
type SplitMode string

// The split modes.
const (
	// SplitPinned keeps all traffic off the candidate, for now.
	SplitPinned SplitMode = "Pinned"
	// SplitOpen gives the candidate its share, its allow list and its mirror.
	SplitOpen SplitMode = "Open"
	// SplitHandingOver is like SplitOpen, but the share also grows with the candidate's part of all
	// ready capacity, up to everything once no other pod is ready.
	SplitHandingOver SplitMode = "HandingOver"
	// SplitWithdrawn keeps all traffic off the candidate for good.
	SplitWithdrawn SplitMode = "Withdrawn"
)

// Split is what a release asks of the routes. The context's status.traffic.splits answers it.
type Split struct {
	// Serial grows with every change of the split.
	Serial int64 `json:"serial"`

	// Mode says what the routes do with the candidate.
	Mode SplitMode `json:"mode"`

	// Revision selects the candidate's pods by their pod-template-hash.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Version selects the candidate's pods by their biz-version, where Revision is empty.
	// +optional
	Version string `json:"version,omitempty"`

	// Permille is the most that the candidate may get, in tenths of a percent.
	// +optional
	Permille int32 `json:"permille,omitempty"`

	// MirrorPermille is the share of reads to copy to the candidate, in tenths of a percent.
	// +optional
	MirrorPermille int32 `json:"mirrorPermille,omitempty"`

	// Units limits the candidate's share and mirror to these units.
	// +listType=set
	// +optional
	Units []string `json:"units,omitempty"`
}
