package sandbox

import (
	"context"
	"errors"
	"fmt"

	etcd "go.etcd.io/etcd/client/v3"
	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// WatchStored calls see with every object that the API server ever stored or deleted, in that order across all
// kinds, until ctx ends. It reads etcd, so it misses nothing while the API server restarts. It knows the built-in
// kinds, USC's, and Istio's routes.
func (s *Sandbox) WatchStored(ctx context.Context, see func(object client.Object, deleted bool)) error {
	store, err := etcd.NewFromURL("http://" + s.Component(Etcd).Addrs("client")[0])
	if err != nil {
		return err
	}
	defer store.Close()
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	// Istio's kinds are stored as v1, which has the same fields.
	scheme.AddKnownTypes(schema.GroupVersion{Group: istio.GroupName, Version: "v1"}, &istio.VirtualService{}, &istio.DestinationRule{})
	decoder := serializer.NewCodecFactory(scheme).UniversalDeserializer()
	for batch := range store.Watch(ctx, "/registry/", etcd.WithPrefix(), etcd.WithPrevKV(), etcd.WithRev(1)) {
		if err := batch.Err(); err != nil && ctx.Err() == nil {
			return err
		}
		for _, event := range batch.Events {
			stored, deleted := event.Kv, event.Type == etcd.EventTypeDelete
			if deleted {
				stored = event.PrevKv
			}
			decoded, _, err := decoder.Decode(stored.Value, nil, nil)
			if object, ok := decoded.(client.Object); ok {
				see(object, deleted)
			} else if err != nil && !runtime.IsNotRegisteredError(err) {
				return fmt.Errorf("decoding %s: %w", stored.Key, err)
			}
		}
	}
	return nil
}
