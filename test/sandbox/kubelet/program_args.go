package kubelet

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/api/v1/resource"
	"k8s.io/kubernetes/pkg/fieldpath"
	"k8s.io/kubernetes/third_party/forked/golang/expansion"

	"github.com/usc-scheduler/usc/test/sandbox/process"
)

// portMap holds the loopback address that stands for each container port.
type portMap map[int]string

func newPortMap(container *corev1.Container) (portMap, error) {
	ports := portMap{}
	for _, declared := range container.Ports {
		if _, err := ports.addr(int(declared.ContainerPort)); err != nil {
			return nil, err
		}
	}
	return ports, nil
}

func (m portMap) addr(port int) (addr string, err error) {
	if m[port] == "" {
		m[port], err = process.FreeAddr()
	}
	return m[port], err
}

func (m portMap) byName(container *corev1.Container) map[string]string {
	addrs := map[string]string{}
	for _, declared := range container.Ports {
		addrs[declared.Name] = m[int(declared.ContainerPort)]
	}
	return addrs
}

var listenerFlag = regexp.MustCompile(`^(--secure-port=|--[\w-]+=(?:0\.0\.0\.0|127\.0\.0\.1)?:)([1-9]\d*)$`)

// localArgs are the container's arguments with local paths, and with listeners on free loopback ports.
func localArgs(container *corev1.Container, env map[string]string, root podRoot, ports portMap) ([]string, error) {
	var args []string
	for _, arg := range slices.Concat(container.Command[1:], container.Args) {
		arg = root.rewritePaths(container, expansion.Expand(arg, expansion.MappingFuncFor(env)))
		listener := listenerFlag.FindStringSubmatch(arg)
		if listener == nil {
			args = append(args, arg)
			continue
		}
		port, _ := strconv.Atoi(listener[2])
		addr, err := ports.addr(port)
		if err != nil {
			return nil, err
		}
		flag, _, _ := strings.Cut(arg, "=")
		if flag != "--secure-port" {
			args = append(args, flag+"="+addr)
			continue
		}
		// Kubernetes' own programs ignore KUBECONFIG, and take their listener's host apart from its port.
		args = append(args, flag+"="+process.Port(addr), "--bind-address=127.0.0.1",
			"--authentication-kubeconfig="+root.kubeconfig(), "--authorization-kubeconfig="+root.kubeconfig())
	}
	return args, nil
}

func (h Host) environment(pod *corev1.Pod, ip string) (map[string]string, error) {
	env := map[string]string{}
	for _, variable := range pod.Spec.Containers[0].Env {
		value := expansion.Expand(variable.Value, expansion.MappingFuncFor(env))
		if variable.ValueFrom != nil {
			var err error
			if value, err = h.envValue(pod, ip, variable.ValueFrom); err != nil {
				return nil, fmt.Errorf("env %s: %w", variable.Name, err)
			}
		}
		env[variable.Name] = value
	}
	return env, nil
}

func (h Host) envValue(pod *corev1.Pod, ip string, from *corev1.EnvVarSource) (string, error) {
	switch {
	case from.FieldRef != nil:
		known := map[string]string{
			"spec.nodeName": pod.Spec.NodeName, "spec.serviceAccountName": pod.Spec.ServiceAccountName, "status.podIP": ip,
		}
		if value, found := known[from.FieldRef.FieldPath]; found {
			return value, nil
		}
		return fieldpath.ExtractFieldPathAsString(pod, from.FieldRef.FieldPath)
	case from.ResourceFieldRef != nil:
		return resource.ExtractContainerResourceValue(from.ResourceFieldRef, &pod.Spec.Containers[0])
	case from.SecretKeyRef != nil:
		files, err := h.secretFiles(pod.Namespace, from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
		return string(files[from.SecretKeyRef.Key]), err
	case from.ConfigMapKeyRef != nil:
		files, err := h.configMapFiles(pod.Namespace, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional)
		return string(files[from.ConfigMapKeyRef.Key]), err
	default:
		return "", fmt.Errorf("the sandbox can't read %v", from)
	}
}
