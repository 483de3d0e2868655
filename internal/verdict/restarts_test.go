package verdict

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestRestarts(t *testing.T) {
	began := time.Unix(1e9, 0)
	now := began.Add(10 * time.Minute)
	pods := func(n int, restarts int32, ran, ago time.Duration, waiting string) (pods []*corev1.Pod) {
		for range n {
			pods = append(pods, &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
				RestartCount: restarts,
				State:        corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: waiting}},
				LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
					StartedAt: metav1.NewTime(now.Add(-ago - ran)), FinishedAt: metav1.NewTime(now.Add(-ago)),
				}},
			}}}})
		}
		return pods
	}
	const second, minute = time.Second, time.Minute
	calm, looping := pods(4, 0, 0, 0, ""), pods(2, 3, second, minute, "CrashLoopBackOff")
	for name, c := range map[string]struct {
		candidate, stable []*corev1.Pod
		want              string
	}{
		"none":                                  {calm, calm, ""},
		"only stable's":                         {calm, looping, ""},
		"all pods stumbled at their start":      {pods(9, 2, second, minute, ""), calm, ""},
		"one just now":                          {pods(1, 1, second, second, ""), calm, ReasonRecentRestart},
		"a crash loop":                          {looping, calm, ReasonRestarts},
		"a crash loop with no stable":           {looping, nil, ReasonRestarts},
		"a crash loop that stable shares":       {looping, pods(4, 1, second, minute, ""), ReasonRecentRestart},
		"stable restarted long before":          {looping, pods(4, 7, second, time.Hour, ""), ReasonRestarts},
		"a team's candidate did so long before": {pods(2, 7, minute, time.Hour, ""), calm, ""},
		"three pods died after a while":         {pods(3, 1, 5*minute, minute, ""), calm, ReasonRestarts},
	} {
		got := ""
		if evidence := Restarts(c.candidate, c.stable, began, now); evidence != nil {
			got = evidence.Reason
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
