package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DashboardTicket tells the dashboard who is calling. Admission names and signs it for the user whom
// the API server authenticated, and USC deletes it when it has expired. It grants nothing by itself.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
type DashboardTicket struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the caller sends.
	Spec DashboardTicketSpec `json:"spec"`

	// Status is what admission answers.
	// +optional
	Status DashboardTicketStatus `json:"status,omitzero"`
}

// DashboardTicketSpec ties a ticket to the caller.
type DashboardTicketSpec struct {
	// SecretHash is the SHA-256, in hex, of a secret that must come with every use of the ticket. So a
	// ticket is of no use to whoever reads it in an audit log or another webhook.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	SecretHash string `json:"secretHash"`
}

// DashboardTicketStatus is a ticket, and where to use it.
type DashboardTicketStatus struct {
	// Ticket is the signed identity.
	Ticket string `json:"ticket"`
	// Seconds is how long it is valid.
	Seconds int32 `json:"seconds"`
	// Namespace is where USC is installed.
	Namespace string `json:"namespace"`
	// Service is the dashboard's Service there.
	Service string `json:"service"`
}

// DashboardTicketList is a list of DashboardTickets.
//
// +kubebuilder:object:root=true
type DashboardTicketList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DashboardTicket `json:"items"`
}
