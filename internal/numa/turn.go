package numa

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// The kubelet's choice depends on the order of pods, so they are bound to a node one at a time.
const (
	// admissionWait is how long the next pod waits for the kubelet to report on the last. After that,
	// the order of the kubelet's watch is trusted.
	admissionWait = 3 * time.Second
	// queueWait is how long a reservation holds up later ones while it isn't ready to be bound.
	queueWait = time.Second
	// leaveWait is how long a terminating pod holds up one whose zone depends on whether it has gone,
	// and maxLeaveWait how long several can, one after another.
	leaveWait, maxLeaveWait = 3 * time.Second, 10 * time.Second
	// bindingWait is how long a binding may go unseen. A broken watch can miss a pod's whole life.
	bindingWait = time.Minute
)

// explainedSuffix follows the version of a report in which pods accounted for everything in use. It tells
// a restarted scheduler that whatever it can't explain there was held by pods that have left.
const explainedSuffix = "/explained"

type reservation struct {
	*Claim
	made  time.Time
	ready bool
}

// Reserve queues a claim for the node. It returns false if the pod would hold nothing here.
func (n *Node) Reserve(claim *Claim, now time.Time) bool {
	if claim.Bandwidth == 0 && len(n.report.needs(claim.Demand).steps) == 0 {
		return false
	}
	n.queue, n.cached = append(n.queue, &reservation{Claim: claim, made: now}), nil
	return true
}

// Unreserve frees a claim whose pod wasn't bound.
func (n *Node) Unreserve(uid types.UID, now time.Time) {
	n.dequeue(uid)
	if known := n.find(uid); known != nil && !known.observed {
		n.Remove(uid, now)
	}
}

// Wait marks a reserved pod as ready to be bound, and returns the longest that it must wait before
// asking again. With 0 it is the pod's turn.
func (n *Node) Wait(uid types.UID, now time.Time) (wait time.Duration) {
	for _, pod := range slices.Clone(n.records) {
		if !pod.observed && !pod.gone() && now.Sub(pod.from) > bindingWait {
			n.Remove(pod.uid, now)
		}
	}
	position := n.position(uid)
	if position >= 0 {
		n.queue[position].ready = true
	}
	for _, earlier := range n.queue[:max(position, 0)] {
		if wait = max(wait, earlier.made.Add(queueWait).Sub(now)); earlier.ready {
			wait = max(wait, admissionWait)
		}
	}
	for _, pod := range n.records {
		switch {
		case pod.admitted || pod.gone():
		case pod.observed:
			wait = max(wait, pod.from.Add(admissionWait).Sub(now))
		default: // Its binding is under way.
			wait = max(wait, admissionWait)
		}
	}
	if wait == 0 && position >= 0 {
		return n.waitForLeavers(n.queue[position], now)
	}
	return wait
}

// waitForLeavers keeps a pod from being bound into doubt that is about to clear. Doubt about its zone
// would pass to every later pod, and no report settles where its init containers ran.
func (n *Node) waitForLeavers(next *reservation, now time.Time) (wait time.Duration) {
	for _, pod := range n.records {
		if pod.leaving() && !pod.gone() {
			wait = max(wait, pod.told.Add(leaveWait).Sub(now))
		}
	}
	if wait = min(wait, next.made.Add(maxLeaveWait).Sub(now)); wait <= 0 {
		return 0
	}
	if u, _ := n.report.alignment(n.room(nil).free, n.report.needs(next.Demand)); len(u.ways) < 2 {
		return 0
	}
	return wait
}

// Commit judges a claim at its turn. If the node takes it, the pod counts as bound, and must get the
// returned annotations, from which a restarted scheduler knows its zones.
func (n *Node) Commit(claim *Claim, annotations map[string]string, now time.Time) (map[string]string, Verdict) {
	n.dequeue(claim.UID)
	left := n.room(nil)
	u, verdict := n.report.judge(left, claim, annotations)
	if verdict.Refusal != "" {
		return nil, verdict
	}
	zones := n.report.formatPlaces(u)
	n.records = append(n.records, &record{
		uid: claim.UID, needs: n.report.needs(claim.Demand), prior: u, bandwidth: claim.Bandwidth,
		from: now, after: n.report.version, found: left.free, predicted: zones, annotated: zones,
	})
	n.explain(now)

	stamps := map[string]string{v1alpha1.AnnotationNUMAReport: n.report.version}
	if n.podsTellAll() {
		stamps[v1alpha1.AnnotationNUMAReport] += explainedSuffix
	}
	if zones != "" {
		stamps[v1alpha1.AnnotationNUMAZones] = zones
	}
	if claim.Bandwidth > 0 {
		stamps[v1alpha1.AnnotationPCIeReserved] = resource.NewQuantity(claim.Bandwidth, resource.DecimalSI).String()
	}
	return stamps, verdict
}

// podsTellAll reports whether the pods' annotations alone give what each zone has in use.
func (n *Node) podsTellAll() bool {
	return !slices.ContainsFunc(n.records, func(r *record) bool { return r.usage.strayed && !r.gone() }) &&
		(n.vouched || !slices.ContainsFunc(n.foreign, func(foreign span) bool { return foreign.hi > 0 }))
}

func (n *Node) position(uid types.UID) int {
	return slices.IndexFunc(n.queue, func(r *reservation) bool { return r.UID == uid })
}

func (n *Node) dequeue(uid types.UID) {
	n.queue, n.cached = slices.DeleteFunc(n.queue, func(r *reservation) bool { return r.UID == uid }), nil
}
