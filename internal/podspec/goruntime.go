package podspec

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

// FitGoRuntime sets GOMAXPROCS and GOMEMLIMIT in the containers that have a limit to derive them from.
func FitGoRuntime(spec *corev1.PodSpec, settings *v1alpha1.GoRuntime) {
	if settings == nil {
		return
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			container := &containers[i]
			cpu := container.Resources.Limits.Cpu()
			if cpu.IsZero() && spec.Resources != nil {
				cpu = spec.Resources.Limits.Cpu()
			}
			setDefault(container, "GOMAXPROCS", cpu.Value())
			// A pod's memory limit is shared, so no one container may plan on all of it.
			setDefault(container, "GOMEMLIMIT", container.Resources.Limits.Memory().Value()/100*int64(settings.MemoryLimitPercent))
		}
	}
}

func setDefault(container *corev1.Container, name string, value int64) {
	set := slices.ContainsFunc(container.Env, func(env corev1.EnvVar) bool { return env.Name == name })
	// env would win over a ConfigMap or Secret that holds the variable.
	perhapsSet := slices.ContainsFunc(container.EnvFrom, func(from corev1.EnvFromSource) bool { return strings.HasPrefix(name, from.Prefix) })
	if value > 0 && !set && !perhapsSet {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: strconv.FormatInt(value, 10)})
	}
}
