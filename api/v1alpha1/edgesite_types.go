package v1alpha1

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// How many decisions and credentials an EdgeSite's status lists.
const (
	MaxOfflineDecisions = 50
	MaxSiteCredentials  = 4
)

// EdgeSite is a cluster that runs usc-slim, and says which contexts it gets. Deleting it revokes
// the site's credentials.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="the name is a certificate's common name, so it may have at most 63 characters"
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Since",type=date,JSONPath=`.status.since`
// +kubebuilder:printcolumn:name="Offline decisions",type=integer,JSONPath=`.status.offlineDecisionCount`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Replica",type=string,JSONPath=`.status.replica`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`,priority=1
type EdgeSite struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the platform team grants the site.
	// +optional
	Spec EdgeSiteSpec `json:"spec,omitzero"`

	// Status is what the centre knows of the site.
	// +optional
	Status EdgeSiteStatus `json:"status,omitzero"`
}

// EdgeSiteSpec says which contexts a site gets.
type EdgeSiteSpec struct {
	// Contexts are the SchedulingContexts that the site gets. It learns nothing of any other.
	// +kubebuilder:validation:MaxItems=256
	// +listType=map
	// +listMapKey=namespace
	// +optional
	Contexts []ContextGrant `json:"contexts,omitempty"`
}

// ContextGrant names contexts of one namespace.
type ContextGrant struct {
	// Namespace is the contexts' namespace, at the centre and at the site.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace"`

	// Names are the contexts. Omitted, the site gets every context of the namespace.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +listType=set
	// +optional
	Names []string `json:"names,omitempty"`
}

// Grants reports whether the site gets a context.
func (s *EdgeSiteSpec) Grants(namespace, name string) bool {
	return slices.ContainsFunc(s.Contexts, func(grant ContextGrant) bool {
		return grant.Namespace == namespace && (len(grant.Names) == 0 || slices.Contains(grant.Names, name))
	})
}

// SiteState says how current a site's rules are.
// +kubebuilder:validation:Enum=Synced;Behind;Offline
type SiteState string

// The states of a site. One that has never connected has none.
const (
	// SiteSynced is connected, and acknowledges every change within seconds.
	SiteSynced SiteState = "Synced"
	// SiteBehind is connected, and has left a change unacknowledged.
	SiteBehind SiteState = "Behind"
	// SiteOffline isn't connected, and decides by its cache.
	SiteOffline SiteState = "Offline"
)

// EdgeSiteStatus changes when a site's state does, and not with each change of its rules.
type EdgeSiteStatus struct {
	// State is Synced, Behind or Offline. It is absent until the site first connects.
	// +optional
	State SiteState `json:"state,omitempty"`
	// Since is when a Synced site connected or caught up. Otherwise it is the last time at which the
	// site's rules are known to have been current.
	// +optional
	Since *metav1.MicroTime `json:"since,omitempty"`
	// Message says why the site is Behind or Offline.
	// +optional
	Message string `json:"message,omitempty"`
	// Replica is the controller pod that serves the site, or last did.
	// +optional
	Replica string `json:"replica,omitempty"`
	// ConnectedAt is when the site's latest connection began.
	// +optional
	ConnectedAt *metav1.MicroTime `json:"connectedAt,omitempty"`

	// Credentials are the certificates that the site may connect with, oldest first. `kubectl usc
	// edge credentials` adds one, and the site's first use of it drops the older ones.
	// +kubebuilder:validation:MaxItems=4
	// +listType=atomic
	// +optional
	Credentials []SiteCredential `json:"credentials,omitempty"`

	// OfflineDecisions are the latest decisions that the site made without a link, oldest first.
	// +kubebuilder:validation:MaxItems=50
	// +listType=atomic
	// +optional
	OfflineDecisions []OfflineDecision `json:"offlineDecisions,omitempty"`
	// OfflineDecisionCount counts all that the site has reported.
	// +optional
	OfflineDecisionCount int64 `json:"offlineDecisionCount,omitempty"`
}

// Lag is how far behind the centre a site's rules may be: zero while it is Synced.
func (s *EdgeSiteStatus) Lag(now time.Time) time.Duration {
	if s.State == SiteSynced || s.Since == nil {
		return 0
	}
	return max(0, now.Sub(s.Since.Time))
}

// SiteCredential identifies a certificate of a site.
type SiteCredential struct {
	// Fingerprint is the certificate's SHA-256, in hex.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	Fingerprint string `json:"fingerprint"`
	// IssuedAt is when it was made.
	IssuedAt metav1.Time `json:"issuedAt"`
	// ExpiresAt is when it stops working, if ever.
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
}

// OfflineDecision is a site's answer to which nodes a pod may run on.
type OfflineDecision struct {
	// Traceparent is the decision's W3C traceparent.
	Traceparent string `json:"traceparent"`
	// Time is when it was made, by the site's clock.
	Time metav1.MicroTime `json:"time"`
	// Namespace is the namespace of the context and the pod.
	Namespace string `json:"namespace"`
	// Context is the SchedulingContext that the pod named.
	Context string `json:"context"`
	// Generation is the generation of the context that the site had, if it had any.
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// Pod is the pod's name at the site.
	// +optional
	Pod string `json:"pod,omitempty"`
	// Nodes counts the nodes that were asked about.
	// +optional
	Nodes int32 `json:"nodes,omitempty"`
	// Allowed counts those that the rules allow.
	// +optional
	Allowed int32 `json:"allowed,omitempty"`
	// Refusal says why none is allowed.
	// +optional
	Refusal string `json:"refusal,omitempty"`
	// RulesAge is how long before the decision the centre had last confirmed the rules.
	// +optional
	RulesAge metav1.Duration `json:"rulesAge,omitzero"`
}

// EdgeSiteList is a list of EdgeSites.
// +kubebuilder:object:root=true
type EdgeSiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EdgeSite `json:"items"`
}
