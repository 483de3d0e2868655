package admission

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/usc-scheduler/usc/internal/tracing"
)

func TestRefusedPodsLeaveALimitedNumberOfEventsInEachNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := events.NewFakeRecorder(1000)
		log := newRefusalLog(recorder)
		refuse := func(namespace, prefix string, pods, want int) {
			t.Helper()
			before := len(recorder.Events)
			for i := range 200 {
				pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(prefix, i%pods)}}
				log.record(admission.Request{}, client.ObjectKey{Namespace: namespace, Name: "pay"}, pod, tracing.Derive(pod.Name), errors.New("no"))
			}
			if got := len(recorder.Events) - before; got != want {
				t.Errorf("%d pods in %s left %d Events, want %d", pods, namespace, got, want)
			}
		}
		refuse("noisy", "a", 200, refusalBurst)
		refuse("shop", "retried", 1, 1)
		refuse("shop", "b", 3, 3)
		refuse("shop", strings.Repeat("x", 300), 1, 0)
		time.Sleep(2*refusalGap + time.Second)
		refuse("noisy", "c", 200, 2)
	})
}
