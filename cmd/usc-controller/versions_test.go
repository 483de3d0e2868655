package main

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
)

func TestClientHearsOfTheNewestInitialVersionAndOfEveryLaterObject(t *testing.T) {
	var heard []string
	handler := &newestOnly{ResourceEventHandler: toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { heard = append(heard, object.(metav1.Object).GetResourceVersion()) }, //nolint:forbidigo // client-go's signature
	}}
	for _, version := range []string{"9", "3", "100", "20", "99"} {
		handler.OnAdd(&metav1.ObjectMeta{ResourceVersion: version}, true)
	}
	handler.OnAdd(&metav1.ObjectMeta{ResourceVersion: "50"}, false)
	if want := []string{"9", "100", "50"}; !slices.Equal(heard, want) {
		t.Errorf("heard of %v, want %v", heard, want)
	}
}
