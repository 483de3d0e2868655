// Package packed has an informer store its objects encoded. That takes a third of the memory, and the garbage
// collector needn't read it. An object is decoded when it is asked for, and stays so until the next collection.
package packed

import (
	"fmt"
	"sync"
	"weak"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Codec encodes a kind without loss.
type Codec[T any] struct {
	Marshal   func(*T) ([]byte, error)
	Unmarshal func(*T, []byte) error
}

// object is what the store holds.
type object[T any] struct {
	namespace, name, version string
	encoded                  []byte

	mu      sync.Mutex
	decoded weak.Pointer[T]
}

// GetObjectMeta gives an informer what it keys and orders objects by.
func (o *object[T]) GetObjectMeta() metav1.Object { return new(o.meta()) }

func (o *object[T]) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: o.namespace, Name: o.name, ResourceVersion: o.version}
}

func (c Codec[T]) pack(meta metav1.Object, whole *T) (*object[T], error) {
	encoded, err := c.Marshal(whole)
	return &object[T]{
		namespace: meta.GetNamespace(), name: meta.GetName(), version: meta.GetResourceVersion(), encoded: encoded, decoded: weak.Make(whole),
	}, err
}

// unpack returns the same pointer for as long as anyone holds it.
func (c Codec[T]) unpack(o *object[T]) *T {
	o.mu.Lock()
	defer o.mu.Unlock()
	whole := o.decoded.Value()
	if whole == nil {
		whole = new(T)
		if err := c.Unmarshal(whole, o.encoded); err != nil {
			panic(fmt.Sprintf("decoding what was encoded of %T %s/%s: %v", whole, o.namespace, o.name, err))
		}
		o.decoded = weak.Make(whole)
	}
	return whole
}
