package main

import (
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/controllers/release"
	"github.com/usc-scheduler/usc/internal/lookup"
	"github.com/usc-scheduler/usc/internal/rewatch"
	"github.com/usc-scheduler/usc/internal/trim"
)

// cacheOptions keep only the pods and ReplicaSets that opted in, and trim every object.
func cacheOptions(config *rest.Config, informers *rewatch.Informers) (cache.Options, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion, config.ContentType = "/api", &corev1.SchemeGroupVersion, runtime.ContentTypeProtobuf
	config.NegotiatedSerializer = trim.Skipping{NegotiatedSerializer: clientgoscheme.Codecs.WithoutConversion()}
	core, clientErr := rest.RESTClientFor(config)
	optedIn, selectorErr := labels.Parse(v1alpha1.LabelContext)

	return cache.Options{
		DefaultTransform: trim.Object,
		ByObject: map[client.Object]cache.ByObject{
			&appsv1.Deployment{}: {Transform: release.TrimDeployment},
			&appsv1.ReplicaSet{}: {Label: optedIn},
		},
		// The cache's own clients take no other serializer.
		NewInformer: func(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			switch kind.(type) {
			case *corev1.Pod:
				source = toolscache.NewFilteredListWatchFromClient(core, "pods", "", func(o *metav1.ListOptions) { o.LabelSelector = v1alpha1.LabelContext })
			case *corev1.Node:
				source = toolscache.NewListWatchFromClient(core, "nodes", "", fields.Everything())
			}
			return lookup.Narrow(packing(informers.New(source, kind, resync, indexers), kind))
		},
	}, errors.Join(clientErr, selectorErr)
}
