package placement

import (
	"testing"
	"testing/synctest"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func TestANewLeaderWakesOnlyTheReplicaSetsThatFoundAdmissionDown(t *testing.T) {
	for message, want := range map[string]bool{
		`Internal error occurred: failed calling webhook "pods.usc.io": failed to call webhook: connection refused`: true,
		`pods "pay-1" is forbidden: exceeded quota`:                                                                 false,
	} {
		synctest.Test(t, func(t *testing.T) {
			set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: "pay"}}
			set.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Message: message}}
			cluster := fake.NewClientBuilder().WithIndex(set, byUnanswered, unansweredKeys).WithObjects(set).Build()
			if err := (waker{cluster}).Start(t.Context()); err != nil {
				t.Fatal(err)
			}
			err := cluster.Get(t.Context(), client.ObjectKeyFromObject(set), set)
			if got := metav1.HasAnnotation(set.ObjectMeta, v1alpha1.AnnotationRetried); got != want || err != nil {
				t.Errorf("after %q, touched is %t: %v", message, got, err)
			}
		})
	}
}
