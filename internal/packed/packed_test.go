//nolint:forbidigo // client-go's signatures
package packed

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

type listsOnly struct{ *cache.ListWatch }

func (listsOnly) IsWatchListSemanticsUnSupported() bool { return true }

func TestOnlyWholeObjectsLeaveAnInformerThatKeepsNone(t *testing.T) {
	pod := func(name, version, node string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, ResourceVersion: version}, Spec: corev1.PodSpec{NodeName: node}}
	}
	lists, changes := make(chan []corev1.Pod, 2), make(chan watch.Event)
	lists <- []corev1.Pod{*pod("a", "1", "east")}
	var decodes atomic.Int32
	pods := Informer(cache.NewSharedIndexInformer(listsOnly{&cache.ListWatch{
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (apiruntime.Object, error) {
			return &corev1.PodList{Items: <-lists}, nil
		},
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
			return watch.NewProxyWatcher(changes), nil
		},
	}}, &corev1.Pod{}, 0, cache.Indexers{}), Codec[corev1.Pod]{
		Marshal:   (*corev1.Pod).Marshal,
		Unmarshal: func(pod *corev1.Pod, encoded []byte) error { decodes.Add(1); return pod.Unmarshal(encoded) },
	})

	seen, node := make(chan string), func(object any) string { return object.(*corev1.Pod).Spec.NodeName }
	_, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { seen <- "added on " + node(object) },
		UpdateFunc: func(old, object any) { seen <- fmt.Sprint(node(old), " became ", node(object)) },
		DeleteFunc: func(object any) { seen <- "lost from " + node(object.(cache.DeletedFinalStateUnknown).Obj) },
	})
	briefly := make(chan metav1.ObjectMeta, 1)
	_, briefErr := pods.AddEventHandler(Brief{cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { briefly <- object.(*metav1.PartialObjectMetadata).ObjectMeta },
	}})
	if err := errors.Join(err, briefErr,
		pods.AddIndexers(cache.Indexers{"node": func(object any) ([]string, error) { return []string{node(object)}, nil }}),
		pods.SetTransform(func(object any) (any, error) { object.(*corev1.Pod).Spec.NodeName += "-1"; return object, nil }),
	); err != nil {
		t.Fatal(err)
	}
	go pods.RunWithContext(t.Context())
	expect := func(want string) {
		t.Helper()
		if got := <-seen; got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	expect("added on east-1")
	if got := <-briefly; got.Namespace != "shop" || got.Name != "a" || got.ResourceVersion != "1" {
		t.Fatalf("a brief handler got %v", got)
	}
	changes <- watch.Event{Type: watch.Modified, Object: pod("a", "2", "north")}
	expect("east-1 became north-1")

	for before := decodes.Load(); decodes.Load() == before; runtime.GC() { // Until the decoded one has been collected.
		hosted, _ := pods.GetIndexer().ByIndex("node", "north-1")
		byKey, _, _ := pods.GetIndexer().GetByKey("shop/a")
		if all := pods.GetIndexer().List(); len(hosted) != 1 || node(hosted[0]) != "north-1" || byKey != hosted[0] || all[0] != byKey {
			t.Fatalf("the index has %v, the key %v and the list %v", hosted, byKey, all)
		}
	}

	lists <- nil
	changes <- watch.Event{Type: watch.Error, Object: &metav1.Status{Status: metav1.StatusFailure, Code: 410, Reason: metav1.StatusReasonExpired}}
	expect("lost from north-1")
}
