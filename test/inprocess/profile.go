package inprocess

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader"
	"helm.sh/helm/v4/pkg/engine"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
	"sigs.k8s.io/yaml"
)

// ChartConfig returns the KubeSchedulerConfiguration that the chart in dir gives with these values, in YAML.
func ChartConfig(ctx context.Context, dir, values string) (string, error) {
	chart, loadErr := loader.Load(dir)
	given, valuesErr := common.ReadValues([]byte(values))
	if err := errors.Join(loadErr, valuesErr); err != nil {
		return "", err
	}
	scope, err := util.ToRenderValues(chart, given, common.ReleaseOptions{Name: "usc", Namespace: "usc-system"}, nil)
	if err != nil {
		return "", err
	}
	files, err := engine.Engine{}.RenderWithContext(ctx, chart, scope)
	if err != nil {
		return "", err
	}
	var configMap corev1.ConfigMap
	err = yaml.Unmarshal([]byte(files["usc/templates/scheduler-config.yaml"]), &configMap)
	return configMap.Data["config.yaml"], err
}

func decodeConfig(text string) (*config.KubeSchedulerConfiguration, error) {
	object, kind, err := scheme.Codecs.UniversalDecoder().Decode([]byte(text), nil, nil)
	if err != nil {
		return nil, err
	}
	decoded, ok := object.(*config.KubeSchedulerConfiguration)
	if !ok {
		return nil, fmt.Errorf("got a %s, not a KubeSchedulerConfiguration", kind)
	}
	decoded.APIVersion = kind.GroupVersion().String()
	if errs := validation.ValidateKubeSchedulerConfiguration(decoded); errs != nil {
		return nil, errs
	}
	// The NUMA plugin needs an API server, and does nothing on nodes that report no topology.
	for _, profile := range decoded.Profiles {
		for _, set := range []*config.PluginSet{&profile.Plugins.MultiPoint, &profile.Plugins.Bind} {
			set.Enabled = slices.DeleteFunc(set.Enabled, func(plugin config.Plugin) bool { return plugin.Name == "USCTopology" })
		}
	}
	return decoded, nil
}
