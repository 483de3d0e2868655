// Package schedulerplugin places the pods of SchedulingContexts, as a kube-scheduler framework plugin.
// docs/placement.md describes what it decides.
package schedulerplugin

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	fwk "k8s.io/kube-scheduler/framework"
	"sigs.k8s.io/yaml"

	"github.com/usc-scheduler/usc/internal/constraint"
)

// Name is the plugin's name in a KubeSchedulerConfiguration. It must come first at preFilter, filter
// and postFilter, and before the binder at bind.
const Name = "USC"

// Args are the plugin's arguments in a KubeSchedulerConfiguration.
type Args struct {
	// LabelAliases remaps constraint keys such as region. All profiles of a scheduler must agree on them.
	LabelAliases constraint.Aliases `json:"labelAliases,omitempty"`
	// GPUResource is the extended resource that counts GPUs. The default is nvidia.com/gpu.
	GPUResource corev1.ResourceName `json:"gpuResource,omitempty"`
}

// Plugin is the plugin of one scheduler profile.
type Plugin struct {
	handle   handle
	contexts *Contexts
	cluster  *cluster
	aliases  constraint.Aliases
	bindings chan struct{}
}

var (
	_ fwk.PreFilterPlugin   = (*Plugin)(nil)
	_ fwk.FilterPlugin      = (*Plugin)(nil)
	_ fwk.PostFilterPlugin  = (*Plugin)(nil)
	_ fwk.PreScorePlugin    = (*Plugin)(nil)
	_ fwk.ScorePlugin       = (*Plugin)(nil)
	_ fwk.ReservePlugin     = (*Plugin)(nil)
	_ fwk.BindPlugin        = (*Plugin)(nil)
	_ fwk.EnqueueExtensions = (*Plugin)(nil)
	_ fwk.SignPlugin        = (*Plugin)(nil)
)

// Factory returns the plugin's constructor, for the scheduler's registry. It connects contexts to the cluster.
func Factory(contexts *Contexts) func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) {
	return func(ctx context.Context, rawArgs runtime.Object, framework fwk.Handle) (fwk.Plugin, error) {
		args, err := DecodeArgs(rawArgs)
		if err != nil {
			return nil, err
		}
		if len(framework.Extenders()) > 0 {
			return nil, errors.New("extenders are not supported: one could refuse every node that the plugin shortlists")
		}
		h, ok := framework.(handle)
		if !ok {
			return nil, errors.New("this version of the scheduling framework doesn't expose RunPreFilterPlugins")
		}
		if err := contexts.connect(ctx, h, args.LabelAliases); err != nil {
			return nil, err
		}
		return &Plugin{handle: h, contexts: contexts, cluster: newCluster(contexts, args.GPUResource), aliases: args.LabelAliases, bindings: make(chan struct{}, maxBindings)}, nil
	}
}

// DecodeArgs reads and checks a plugin's arguments.
func DecodeArgs(raw runtime.Object) (Args, error) {
	args := Args{GPUResource: "nvidia.com/gpu"}
	if given, ok := raw.(*runtime.Unknown); ok {
		if err := yaml.UnmarshalStrict(given.Raw, &args); err != nil {
			return args, fmt.Errorf("args: %w", err)
		}
	}
	if err := args.LabelAliases.Validate(); err != nil {
		return args, fmt.Errorf("args.labelAliases: %w", err)
	}
	if causes := validation.IsQualifiedName(string(args.GPUResource)); len(causes) > 0 {
		return args, fmt.Errorf("args.gpuResource: %q is not a resource name: %s", args.GPUResource, causes[0])
	}
	return args, nil
}

// Name implements fwk.Plugin.
func (p *Plugin) Name() string { return Name }

// SignPod lets the pods of one revision be batched. A batch's hint can't overrule the context, its
// units or its packing, because Filter refuses a node that the pod's own shortlist lacks.
func (p *Plugin) SignPod(_ context.Context, pod *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	if contextKey(pod) == "" {
		return nil, nil
	}
	return []fwk.SignFragment{{Key: "usc.io/revision", Value: revisionOf(pod)}}, nil
}
