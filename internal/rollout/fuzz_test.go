package rollout

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func FuzzAHoldKeepsItsStableTemplateThroughARewrite(f *testing.F) {
	f.Add(`{"generation":3,"pausedByUser":true,"stable":{"metadata":{"labels":{"a":"b"}},"spec":{"containers":[{"name":"c","ports":[{"containerPort":80}]}]}}}`)
	f.Add(`{"stable":5}`)
	f.Fuzz(func(t *testing.T, stored string) {
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.AnnotationHold: stored}}}
		h := holdOf(d)
		if h == nil {
			return
		}
		h.put(d)
		if again := holdOf(d); again == nil || again.hash(d) != h.hash(d) || again.PausedByUser != h.PausedByUser || !equality.Semantic.DeepEqual(again.Stable, h.Stable) {
			t.Fatalf("%+v came back as %+v", h, again)
		}
	})
}
