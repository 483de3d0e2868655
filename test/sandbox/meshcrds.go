package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// InstallMeshCRDs creates the CRDs of Istio, Gateway API and SMI.
func (s *Sandbox) InstallMeshCRDs(ctx context.Context) error {
	istio, istioErr := os.ReadFile(s.Bin("istio-crds.yaml"))
	gateway, gatewayErr := os.ReadFile(s.Bin("gateway-crds.yaml"))
	smi, smiErr := s.trafficSplitCRD()
	if err := errors.Join(istioErr, gatewayErr, smiErr); err != nil {
		return err
	}
	return s.create(ctx, string(istio)+"\n---\n"+string(gateway)+"\n---\n"+string(smi))
}

// trafficSplitCRD moves SMI's schema into a CRD of apiextensions.k8s.io/v1, as its own has a version that Kubernetes has dropped.
func (s *Sandbox) trafficSplitCRD() ([]byte, error) {
	text, err := os.ReadFile(s.Bin("smi-crd.yaml"))
	if err != nil {
		return nil, err
	}
	var old struct {
		Metadata metav1.ObjectMeta
		Spec     struct {
			Group, Version string
			Scope          apiextensions.ResourceScope
			Names          apiextensions.CustomResourceDefinitionNames
			Validation     apiextensions.CustomResourceValidation
		}
	}
	if err := yaml.Unmarshal(text, &old); err != nil {
		return nil, err
	}
	old.Spec.Validation.OpenAPIV3Schema.Type = "object"
	return json.Marshal(apiextensions.CustomResourceDefinition{
		TypeMeta: metav1.TypeMeta{APIVersion: apiextensions.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition"}, ObjectMeta: old.Metadata,
		Spec: apiextensions.CustomResourceDefinitionSpec{
			Group: old.Spec.Group, Scope: old.Spec.Scope, Names: old.Spec.Names,
			Versions: []apiextensions.CustomResourceDefinitionVersion{{Name: old.Spec.Version, Served: true, Storage: true, Schema: &old.Spec.Validation}},
		},
	})
}
