package kubelet

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestArgumentsMoveToLoopbackAndThePodsDirectory(t *testing.T) {
	ports := portMap{8080: "127.0.0.1:20001", 10259: "127.0.0.1:20002"}
	for arg, want := range map[string][]string{
		"--metrics-bind-address=:8080":        {"--metrics-bind-address=127.0.0.1:20001"},
		"--metrics-bind-address=0.0.0.0:8080": {"--metrics-bind-address=127.0.0.1:20001"},
		"--config=/etc/usc/config.yaml":       {"--config=/pod/etc/usc/config.yaml"},
		"--cert-dir=/etc/usc":                 {"--cert-dir=/pod/etc/usc"},
		"--other=/etc/usc-other":              {"--other=/etc/usc-other"},
		"--namespace=$(POD_NAMESPACE)":        {"--namespace=usc-system"},
		"--prometheus=http://prometheus:8080": {"--prometheus=http://prometheus:8080"},
		"--secure-port=10259": {
			"--secure-port=20002", "--bind-address=127.0.0.1",
			"--authentication-kubeconfig=/pod/kubeconfig", "--authorization-kubeconfig=/pod/kubeconfig",
		},
	} {
		container := &corev1.Container{Command: []string{"/usc", arg}, VolumeMounts: []corev1.VolumeMount{{MountPath: "/etc/usc"}}}
		got, err := localArgs(container, map[string]string{"POD_NAMESPACE": "usc-system"}, "/pod", ports)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s became %v, %v; want %v", arg, got, err, want)
		}
	}
}
