package numa

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Claim is what a pod wants of a node's zones.
type Claim struct {
	UID    types.UID
	Demand Demand
	// Required is true if only a node that guarantees alignment will do.
	Required bool
	// GPU is the resource that such a node must be able to pin, beside CPUs.
	GPU corev1.ResourceName
	// Bandwidth is the bytes a second to reserve.
	Bandwidth int64
}

// Verdict says what a node would make of a claim.
type Verdict struct {
	// Refusal is empty if the node takes the pod. It follows a count of nodes in the pod's condition.
	Refusal string
	// Final is true if removing pods wouldn't help.
	Final bool
	// Aligned is true if the kubelet will align the pod.
	Aligned bool
}

func final(refusal string) Verdict { return Verdict{Refusal: refusal, Final: true} }

// Strict reports whether the node's kubelet refuses the pods that it can't align.
func (n *Node) Strict() bool { return n.report.strict() }

// Forecast judges a claim that would come after the reserved ones. For preemption, it can leave some
// pods out and put others ahead.
func (n *Node) Forecast(claim *Claim, annotations map[string]string, without []types.UID, ahead []*Claim) Verdict {
	left, hypothetical := n.cached, len(without)+len(ahead) > 0
	if left == nil || hypothetical {
		left = n.room(without)
		for _, reserved := range n.queue {
			if !slices.Contains(without, reserved.UID) {
				n.assume(left, reserved.Claim)
			}
		}
		for _, other := range ahead {
			if n.find(other.UID) == nil && n.position(other.UID) < 0 {
				n.assume(left, other)
			}
		}
	}
	if !hypothetical {
		n.cached = left
	}
	_, verdict := n.report.judge(left, claim, annotations)
	return verdict
}

func (n *Node) assume(left *room, claim *Claim) {
	u := n.report.outcome(left.free, n.report.needs(claim.Demand))
	left.take(n.report, u, claim.Bandwidth)
}

// alignment is predict under any policy.
func (r *Report) alignment(free grid, n needs) (usage, certainty) {
	if len(r.zones) == 1 && !r.strict() {
		return r.anywhere(n), surely
	}
	if r.policy == policyNone {
		return usage{}, never
	}
	return r.predict(free, n)
}

// outcome bounds a pod's usage if the kubelet admits it, aligned or not.
func (r *Report) outcome(free grid, n needs) usage {
	if u, aligned := r.alignment(free, n); aligned == surely {
		return u
	}
	return r.anywhere(n)
}

func (r *Report) judge(left *room, claim *Claim, annotations map[string]string) (usage, Verdict) {
	gap := r.gap(claim)
	if claim.Required && len(r.zones) > 1 && !r.strict() {
		gap = fmt.Sprintf("node(s) had the topology manager policy %s, which doesn't guarantee NUMA alignment", r.policy)
	}
	if claim.Required && gap != "" {
		return usage{}, final(gap)
	}
	needs := r.needs(claim.Demand)
	u, aligned := r.alignment(left.free, needs)
	switch {
	case r.strict() && aligned == never:
		return u, Verdict{Refusal: "node(s) had no NUMA zone with room for the pod"}
	case r.strict() && aligned == perhaps:
		return u, Verdict{Refusal: "node(s) had no NUMA zone that surely has room for the pod, by their last NodeResourceTopology"}
	case aligned != surely:
		u = r.anywhere(needs)
	}
	if claim.Bandwidth > 0 {
		if verdict := r.checkBandwidth(left, r.busZones(u), claim.Bandwidth, annotations); verdict.Refusal != "" {
			return u, verdict
		}
	}
	return u, Verdict{Aligned: aligned == surely && gap == ""}
}

// gap names what the pod wants pinned and the node doesn't pin.
func (r *Report) gap(claim *Claim) string {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, claim.GPU} {
		if len(r.zones) > 1 && r.index(name) < 0 && claim.Demand.has(name) {
			return fmt.Sprintf("node(s) didn't assign %s by NUMA zone", name)
		}
	}
	return ""
}

func (r *Report) checkBandwidth(left *room, zones zoneSet, wanted int64, annotations map[string]string) Verdict {
	bandwidth, err := BandwidthOf(annotations)
	if err != nil {
		return final("node(s) had " + err.Error())
	}
	for z := range zones.each() {
		if left.reserved[z]+wanted > bandwidth.Of(r.zones[z]) {
			return Verdict{Refusal: "node(s) had too little PCIe bandwidth left in the NUMA zone that the kubelet may choose"}
		}
	}
	return Verdict{}
}
