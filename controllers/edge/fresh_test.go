package edge

import (
	"context"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

func TestAReplicaIsFreshOnlyOnceItHasHeardOfEverythingListed(t *testing.T) {
	object := func(name, version string) metav1.PartialObjectMetadata {
		return metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), ResourceVersion: version}}
	}
	list := &metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: "20"}, Items: []metav1.PartialObjectMetadata{object("a", "5"), object("b", "10")}}
	for name, c := range map[string]struct {
		known   map[string]string
		deleted types.UID
		fresh   bool
	}{
		"it has the same":        {known: map[string]string{"a": "5", "b": "10"}, fresh: true},
		"it has a later change":  {known: map[string]string{"a": "100", "b": "10"}, fresh: true},
		"it has a later object":  {known: map[string]string{"a": "5", "b": "10", "c": "21"}, fresh: true},
		"it saw a later removal": {known: map[string]string{"a": "5"}, deleted: "b", fresh: true},
		"it is empty":            {},
		"it missed a change":     {known: map[string]string{"a": "5", "b": "9"}},
		"it missed an object":    {known: map[string]string{"a": "100"}},
		"it missed a removal":    {known: map[string]string{"a": "5", "b": "10", "c": "7"}},
	} {
		known := objects[*metav1.PartialObjectMetadata]{}
		for name, version := range c.known {
			known[types.NamespacedName{Name: name}] = new(object(name, version))
		}
		if fresh := known.reached(list, map[types.UID]bool{c.deleted: true}); fresh != c.fresh {
			t.Errorf("%s: fresh is %t", name, fresh)
		}
	}
}

func TestSitesWaitForAReplicaThatLags(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	sc := &v1alpha1.SchedulingContext{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "pay", ResourceVersion: "7"}}
	m := newMirror(nil, fake.NewClientBuilder().WithScheme(scheme).WithObjects(sc).Build(), nil)
	go m.runChecks(t.Context())

	impatient, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if m.awaitFresh(impatient) == nil {
		t.Fatal("a replica that knows no context would tell its sites that all were deleted")
	}
	m.mu.Lock()
	m.contexts[client.ObjectKeyFromObject(sc)] = sc
	m.mu.Unlock()
	if err := m.awaitFresh(t.Context()); err != nil {
		t.Error(err)
	}
}
