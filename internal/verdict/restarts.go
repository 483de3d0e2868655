package verdict

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const (
	// tooManyRestarts leaves room for a container that starts before its sidecar or database is there.
	tooManyRestarts = 3
	// settledAfter is how long a container has to run for its death to be no trouble in starting.
	settledAfter = time.Minute
	// restartHold is how long a restart holds back a Pass.
	restartHold = 30 * time.Second
)

// Restarts judges the candidate's container restarts in a release that began at the given time. It
// returns nil if they stand in the way of nothing. It needs only the pods, so it survives a change of leader.
func Restarts(candidate, stable []*corev1.Pod, began, now time.Time) *v1alpha1.Evidence {
	ours, theirs := restartsOf(candidate, began), restartsOf(stable, began)
	if ours.pods == 0 {
		return nil
	}
	message := fmt.Sprintf("%d of %d candidate pods have restarted, and %d of %d stable pods; container %s of %s has restarted %d times",
		ours.pods, len(candidate), theirs.pods, len(stable), ours.worst.Name, ours.worstPod, ours.worst.RestartCount)
	if last := ours.worst.LastTerminationState.Terminated; last != nil {
		message += fmt.Sprintf(", last with exit code %d (%s)", last.ExitCode, last.Reason)
	}
	// Stable shares the trouble if its pods restart at least half as commonly.
	shared := theirs.pods > 0 && 2*theirs.pods*len(candidate) >= ours.pods*len(stable)
	switch {
	case !shared && (ours.worst.RestartCount >= tooManyRestarts || ours.settledPods >= tooManyRestarts):
		return &v1alpha1.Evidence{Verdict: v1alpha1.VerdictFail, Reason: ReasonRestarts, Message: message}
	case ours.looping || now.Sub(ours.latest) < restartHold:
		return &v1alpha1.Evidence{Verdict: v1alpha1.VerdictNotEnoughData, Reason: ReasonRecentRestart, Message: message}
	}
	return nil
}

type restarts struct {
	// pods have restarted, and settledPods did so after running well.
	pods, settledPods int
	worst             corev1.ContainerStatus
	worstPod          string
	latest            time.Time
	looping           bool
}

func restartsOf(pods []*corev1.Pod, since time.Time) restarts {
	var r restarts
	for _, pod := range pods {
		restarted, settled := 0, 0
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			var started, died time.Time
			if last := container.LastTerminationState.Terminated; last != nil {
				started, died = last.StartedAt.Time, last.FinishedAt.Time
			}
			looping := container.State.Waiting != nil && container.State.Waiting.Reason == "CrashLoopBackOff"
			if container.RestartCount == 0 || (!died.IsZero() && died.Before(since) && !looping) {
				continue
			}
			restarted, r.looping = 1, r.looping || looping
			if !started.IsZero() && died.Sub(started) >= settledAfter {
				settled = 1
			}
			if died.After(r.latest) {
				r.latest = died
			}
			if container.RestartCount > r.worst.RestartCount {
				r.worst, r.worstPod = container, pod.Name
			}
		}
		r.pods, r.settledPods = r.pods+restarted, r.settledPods+settled
	}
	return r
}
