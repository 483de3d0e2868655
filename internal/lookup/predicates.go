package lookup

import (
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// UnitsChanged leaves out a UnitMap's reports of health and capacity, each of which would wake all its contexts.
var UnitsChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, current := e.ObjectOld.(*v1alpha1.UnitMap), e.ObjectNew.(*v1alpha1.UnitMap)
	return old.Generation != current.Generation || !equality.Semantic.DeepEqual(old.Status.Routing, current.Status.Routing)
}}

// ContextOf returns the key of the context that an object is labelled with.
func ContextOf(object client.Object) client.ObjectKey {
	return client.ObjectKey{Namespace: object.GetNamespace(), Name: object.GetLabels()[v1alpha1.LabelContext]}
}

// OfContexts passes the events of objects whose context is wanted, and of those that change context.
func OfContexts(wanted func(client.ObjectKey) bool) predicate.Predicate {
	passes := predicate.NewPredicateFuncs(func(object client.Object) bool { return wanted(ContextOf(object)) })
	passes.UpdateFunc = func(e event.UpdateEvent) bool {
		return ContextOf(e.ObjectOld) != ContextOf(e.ObjectNew) || wanted(ContextOf(e.ObjectNew))
	}
	return passes
}
