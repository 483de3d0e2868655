package mesh

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/plan"
)

const (
	labelManagedBy = "app.kubernetes.io/managed-by"
	managedByUSC   = "usc"

	// annotationOwner holds the context's NAMESPACE/NAME. It isn't an owner reference, as a foreground
	// deletion would then remove subsets and routes in any order.
	annotationOwner = "usc.io/owner"
	// AnnotationService names the Service that an object was written for.
	AnnotationService = "usc.io/service"
	// annotationMemory on the anchor holds plan.Memory as JSON.
	annotationMemory = "usc.io/memory"
	// annotationRetired holds when an object that declares subsets was first seen without routes.
	annotationRetired = "usc.io/retired"
	// AnnotationDeclared holds when an object's subsets were declared, as JSON.
	AnnotationDeclared = "usc.io/declared"
)

// Owner is the context that a routing object belongs to.
type Owner client.ObjectKey

func (o Owner) String() string { return client.ObjectKey(o).String() }

// Key returns the key of the owner's object NAME-usc, followed by suffix.
func (o Owner) Key(suffix string) client.ObjectKey {
	return client.ObjectKey{Namespace: o.Namespace, Name: o.Name + "-usc" + suffix}
}

// Meta returns the metadata of a new object.
func (o Owner) Meta(key client.ObjectKey) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name,
		Labels:      map[string]string{labelManagedBy: managedByUSC},
		Annotations: map[string]string{annotationOwner: o.String()},
	}
}

// Owns reports whether USC created an object for this context.
func (o Owner) Owns(object client.Object) bool {
	owner, owned := Owning(object)
	return owned && owner == o
}

// Owning returns the context that USC created an object for, if any.
func Owning(object client.Object) (Owner, bool) {
	namespace, name, found := strings.Cut(object.GetAnnotations()[annotationOwner], "/")
	return Owner{Namespace: namespace, Name: name}, found && object.GetLabels()[labelManagedBy] == managedByUSC
}

// ReadOwn reads one of a context's objects, or leaves nil. It notes a name that another object has.
func ReadOwn[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, owner Owner, key client.ObjectKey, into *P, written *Objects) error {
	object, err := lookup.Optional[T, P](ctx, reader, key)
	if object == nil || owner.Owns(object) {
		*into = object
	} else {
		written.NameTaken = NameTaken(object)
	}
	return err
}

// NameTaken is the conflict of someone else's object that has a name which USC needs.
func NameTaken(object client.Object) *Conflict {
	return &Conflict{Reason: "NameTaken", Message: Describe(object) + " has a name that USC needs, and USC didn't create it. Rename it"}
}

// Describe returns an object's KIND NAMESPACE/NAME.
func Describe(object client.Object) string {
	return reflect.TypeOf(object).Elem().Name() + " " + client.ObjectKeyFromObject(object).String()
}

// OthersOldestFirst leaves out a context's own objects and any repeats, and sorts the rest.
func OthersOldestFirst[T client.Object](owner Owner, objects []T) []T {
	objects = slices.DeleteFunc(objects, func(object T) bool { return owner.Owns(object) })
	slices.SortFunc(objects, func(a, b T) int {
		if order := a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time); order != 0 {
			return order
		}
		return strings.Compare(Describe(a), Describe(b))
	})
	return slices.CompactFunc(objects, func(a, b T) bool { return Describe(a) == Describe(b) })
}

// Remember makes an object the anchor of a Service's routes. It must be the last of them to be
// written, as its memory says that they all are.
func Remember(anchor client.Object, service string, memory plan.Memory) {
	anchor.GetAnnotations()[AnnotationService], anchor.GetAnnotations()[annotationMemory] = service, JSON(memory)
}

// Recall returns what Remember stored. A memory that someone has broken reads as empty, which starts every wait afresh.
func (w *Objects) Recall() (service string, memory plan.Memory) {
	if w.Anchor != nil {
		service = w.Anchor.GetAnnotations()[AnnotationService]
		if json.Unmarshal([]byte(w.Anchor.GetAnnotations()[annotationMemory]), &memory) != nil {
			memory = plan.Memory{}
		}
	}
	return service, memory
}

// JSON encodes an annotation.
func JSON[T plan.Memory | plan.Subset | map[string]time.Time](value T) string {
	encoded, _ := json.Marshal(value) // None of the types has a value that JSON can't hold.
	return string(encoded)
}
