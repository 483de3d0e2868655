package numa

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// Node joins a node's latest report with the pods that have come and gone there. It is not safe for
// concurrent use.
type Node struct {
	report  *Report
	records []*record
	queue   []*reservation

	// foreign bounds, for each resource, what the report counts beyond the pods that it lists.
	foreign []span
	// steady is what the report before it counted so, where that was known.
	steady []int64
	// blind is true if the report is older than the Node, and so may count pods that left unseen.
	blind bool
	// vouched is true if an earlier scheduler found that the report counts nothing but pods, and
	// doubted if at any binding it couldn't say so.
	vouched, doubted bool
	// cached is the room that the next reservation will find, or nil.
	cached *room
}

// record is a pod that is bound to the node, or lately was.
type record struct {
	uid types.UID
	needs
	// prior is what is known of the pod without the current report, and usage what that adds. Later
	// news can show that the report was misread, so usage is worked out anew each time.
	prior, usage usage
	bandwidth    int64

	// from is when it was bound, told when it was told to end, and until when it was gone.
	from, told, until time.Time
	// overtaken holds when other pods went while this one was on its way to the kubelet.
	overtaken []time.Time
	// after is the version of a report that was there before the pod.
	after string
	// listed says for each resource whether the report counts the pod.
	listed []certainty

	observed, admitted bool
	// predicted holds the zones that this scheduler's Binding gave, if any, and annotated those that the pod has now.
	predicted, annotated string
	// found bounds what the kubelet has free when it admits the pod. It is nil once it has, and for pods bound by others.
	found grid
}

func (r *record) gone() bool    { return !r.until.IsZero() }
func (r *record) leaving() bool { return !r.told.IsZero() }

// NewNode returns a node without pods.
func NewNode(report *Report, now time.Time) *Node {
	n := &Node{report: report, steady: make([]int64, len(report.resources)), blind: report.at.Before(now)}
	n.explain(now)
	return n
}

// Update takes a newer report. It returns false if that describes another machine, which needs a new Node.
func (n *Node) Update(report *Report, now time.Time) bool {
	if !n.report.sameMachine(report) {
		return false
	}
	for r, foreign := range n.foreign {
		if n.steady[r] = 0; foreign.lo == foreign.hi && !n.blind {
			n.steady[r] = foreign.hi
		}
	}
	for _, r := range n.records {
		r.prior = r.usage
	}
	n.report, n.blind, n.vouched, n.doubted = report, false, false, false
	n.explain(now)
	return true
}

// Observe takes note of a pod that is bound to the node, and reports whether that was news.
func (n *Node) Observe(pod *corev1.Pod, now time.Time) (changed bool) {
	known := n.find(pod.UID)
	if known == nil {
		if known = n.recordOf(pod, now); known == nil {
			return false
		}
		n.disturb(known, false)
		n.records = append(n.records, known)
	}
	changed, known.observed = !known.observed, true
	if zones, joined := annotatedZones(pod); joined && zones != known.annotated {
		changed, known.annotated = true, zones
		if known.predicted == "" { // A standby follows the leader's corrections.
			known.prior = n.report.annotatedUsage(known)
		}
	}
	if pod.Status.StartTime != nil && !known.admitted {
		changed, known.admitted, known.found = true, true, nil
	}
	if pod.DeletionTimestamp != nil && !known.leaving() {
		changed, known.told = true, now
		n.disturb(known, true)
	}
	if changed {
		n.explain(now)
	}
	return changed
}

// recordOf returns nil for a pod that holds nothing here.
func (n *Node) recordOf(pod *corev1.Pod, now time.Time) *record {
	r := &record{uid: pod.UID, needs: n.report.needs(DemandOf(pod)), from: now}
	if started := pod.Status.StartTime; started != nil && started.Time.Before(now) {
		r.from = started.Time
	}
	if pod.DeletionTimestamp != nil {
		r.told = r.from
	}
	if zones, joined := annotatedZones(pod); joined {
		r.annotated = zones
		var explained bool
		r.after, explained = strings.CutSuffix(pod.Annotations[v1alpha1.AnnotationNUMAReport], explainedSuffix)
		if r.after == n.report.version {
			n.doubted = n.doubted || !explained
			n.vouched = !n.doubted
		}
		r.bandwidth, _ = parseRate(pod.Annotations[v1alpha1.AnnotationPCIeReserved]) // Without one it is 0.
	}
	if len(r.steps) == 0 && r.bandwidth == 0 {
		return nil
	}
	r.prior = n.report.annotatedUsage(r)
	r.usage = r.prior
	return r
}

// Remove takes note that a pod has finished or was deleted, and reports whether it held anything.
func (n *Node) Remove(uid types.UID, now time.Time) bool {
	known := n.find(uid)
	if known == nil {
		return false
	}
	if known.until, known.found = now, nil; !known.leaving() {
		n.disturb(known, true)
	}
	for _, r := range n.records {
		if r.found != nil {
			r.overtaken = append(r.overtaken, now)
		}
	}
	n.explain(now)
	return true
}

// disturb predicts again for the pods that are on their way to the kubelet, which may see another
// pod come or go either before them or after.
func (n *Node) disturb(by *record, leaves bool) {
	for _, r := range n.records {
		// A kubelet admits a pod before it acts on a graceful deletion that came later.
		if r.found == nil || r == by || leaves && by.leaving() && r.observed {
			continue
		}
		r.found.update(func(i, z int, free span) span {
			if leaves {
				return free.plus(by.usage.held(i, z).orNothing())
			}
			return free.minus(by.usage.held(i, z).orNothing())
		})
		before := r.prior
		r.prior = n.report.outcome(r.found, r.needs)
		r.prior.strayed = before.strayed || !slices.Equal(before.places, r.prior.places)
	}
}

func (n *Node) find(uid types.UID) *record {
	if i := slices.IndexFunc(n.records, func(r *record) bool { return r.uid == uid && !r.gone() }); i >= 0 {
		return n.records[i]
	}
	return nil
}
