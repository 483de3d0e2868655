package guard

import (
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/podstate"
	"github.com/usc-scheduler/usc/internal/verdict"
)

const (
	sampleSize  = 8
	rotateEvery = 2 * time.Second
	maxBackoff  = 2 * time.Second
	// staleAfter is how old a pod's last reading may be for the pod to count as watched.
	staleAfter = 5 * time.Second
	// A reading may take up a fifth of the time of Envoy's main thread, which also applies routes.
	restFactor = 4
)

// probe is a sampled pod.
type probe struct {
	side     verdict.Side
	uid      types.UID
	name, ip string
	meter    verdict.Meter
	calls    int64

	inFlight bool
	// notBefore is the earliest time for the next reading, and durationsAt for the next with durations.
	notBefore, durationsAt time.Time
	backoff                time.Duration
	readAt                 time.Time
	err                    error
}

// finish notes how a reading went, and when the next may start.
func (p *probe) finish(now time.Time, took time.Duration, err error) {
	p.inFlight, p.err = false, err
	if err == nil {
		p.readAt, p.backoff = now, 0
	} else {
		p.backoff = max(verdict.Interval, min(2*p.backoff, maxBackoff))
	}
	p.notBefore = now.Add(min(max(p.backoff, restFactor*took), maxBackoff))
}

// sample is the pods of one side that are being read, oldest first.
type sample struct {
	side    verdict.Side
	probes  []*probe
	pods    []*corev1.Pod
	rotated time.Time
}

// choose sets the pods to sample from.
func (s *sample) choose(pods []*corev1.Pod) {
	s.pods = pods
	s.probes = slices.DeleteFunc(s.probes, func(p *probe) bool { return !slices.ContainsFunc(pods, p.reads) })
	s.fill()
}

// rotate swaps the pod that has been sampled the longest for another.
func (s *sample) rotate(now time.Time) {
	if len(s.pods) <= sampleSize || now.Sub(s.rotated) < rotateEvery || s.probes[0].inFlight {
		return
	}
	s.rotated = now
	s.add()
	s.probes = slices.Delete(s.probes, 0, 1)
}

func (s *sample) fill() {
	for len(s.probes) < min(sampleSize, len(s.pods)) {
		s.add()
	}
}

// add samples one more pod, at random.
func (s *sample) add() {
	first := rand.IntN(len(s.pods))
	for i := range s.pods {
		pod := s.pods[(first+i)%len(s.pods)]
		if !slices.ContainsFunc(s.probes, func(p *probe) bool { return p.reads(pod) }) {
			s.probes = append(s.probes, &probe{side: s.side, uid: pod.UID, name: pod.Name, ip: pod.Status.PodIP})
			return
		}
	}
}

func (p *probe) reads(pod *corev1.Pod) bool {
	return p.uid == pod.UID && p.name == pod.Name && p.ip == pod.Status.PodIP
}

// unreadable says why no pod of the sample has been read lately, or nothing if one has.
func (s *sample) unreadable(now time.Time) string {
	why := "no pod has answered yet"
	for _, p := range s.probes {
		if now.Sub(p.readAt) < staleAfter {
			return ""
		}
		if p.err != nil {
			why = p.name + ": " + p.err.Error()
		}
	}
	return why
}

// serving returns the pods that get calls.
func serving(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return pod.Status.PodIP == "" || !podstate.Ready(pod)
	})
}

// beside returns the stable pods in the candidate's units, which share its users and its outages, or all if there are none.
func beside(candidate, stable []*corev1.Pod) []*corev1.Pod {
	units := sets.New[string]()
	for _, pod := range candidate {
		units.Insert(pod.Labels[v1alpha1.LabelUnit])
	}
	near := slices.DeleteFunc(slices.Clone(stable), func(pod *corev1.Pod) bool { return !units.Has(pod.Labels[v1alpha1.LabelUnit]) })
	if len(near) == 0 {
		return stable
	}
	return near
}
