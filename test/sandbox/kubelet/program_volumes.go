package kubelet

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

// podRoot is the directory that stands for a container's file system.
type podRoot string

func (r podRoot) local(path string) string { return filepath.Join(string(r), path) }

func (r podRoot) kubeconfig() string { return r.local("kubeconfig") }

// rewritePaths localises a value, or the value of a --flag=value, that lies in one of the container's mounts.
func (r podRoot) rewritePaths(container *corev1.Container, text string) string {
	start := strings.Index(text, "=") + 1
	for _, mount := range container.VolumeMounts {
		if strings.HasPrefix(text[start:]+"/", strings.TrimSuffix(mount.MountPath, "/")+"/") {
			return text[:start] + r.local(text[start:])
		}
	}
	return text
}

// projectVolumes brings the files of ConfigMap and Secret volumes in step. Other volumes are empty directories.
func (h Host) projectVolumes(pod *corev1.Pod, root podRoot) error {
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		index := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		files, err := h.volumeFiles(pod.Namespace, pod.Spec.Volumes[index])
		if err == nil {
			err = project(root, mount.MountPath, files)
		}
		if err != nil {
			return fmt.Errorf("volume %s: %w", mount.Name, err)
		}
	}
	return nil
}

func (h Host) volumeFiles(namespace string, volume corev1.Volume) (map[string][]byte, error) {
	switch {
	case volume.Secret != nil:
		return h.secretFiles(namespace, volume.Secret.SecretName, volume.Secret.Optional)
	case volume.ConfigMap != nil:
		return h.configMapFiles(namespace, volume.ConfigMap.Name, volume.ConfigMap.Optional)
	default:
		return nil, nil
	}
}

func (h Host) secretFiles(namespace, name string, optional *bool) (map[string][]byte, error) {
	secret, err := h.Secrets.Secrets(namespace).Get(name)
	if err != nil {
		return nil, unless(optional, err)
	}
	return secret.Data, nil
}

func (h Host) configMapFiles(namespace, name string, optional *bool) (map[string][]byte, error) {
	configMap, err := h.ConfigMaps.ConfigMaps(namespace).Get(name)
	if err != nil {
		return nil, unless(optional, err)
	}
	files := map[string][]byte{}
	maps.Copy(files, configMap.BinaryData)
	for key, text := range configMap.Data {
		files[key] = []byte(text)
	}
	return files, nil
}

func unless(optional *bool, notFound error) error {
	if ptr.Deref(optional, false) {
		return nil
	}
	return notFound
}

func project(root podRoot, mountPath string, files map[string][]byte) error {
	if err := os.MkdirAll(root.local(mountPath), 0o700); err != nil {
		return err
	}
	// In reverse order, so that whoever waits for tls.crt finds tls.key too.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(files))) {
		content, err := withKubeconfig(files[name], root.kubeconfig())
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		path := filepath.Join(root.local(mountPath), name)
		if current, err := os.ReadFile(path); err == nil && bytes.Equal(current, content) {
			continue
		}
		staged := root.local("staged")
		if err := os.WriteFile(staged, content, 0o600); err != nil {
			return err
		}
		if err := os.Rename(staged, path); err != nil {
			return err
		}
	}
	return nil
}

// withKubeconfig points a scheduler's configuration at the API server, which in a cluster it finds by itself.
// Any other file is left as it is.
func withKubeconfig(content []byte, kubeconfig string) ([]byte, error) {
	if !bytes.Contains(content, []byte("kind: KubeSchedulerConfiguration")) {
		return content, nil
	}
	var config unstructured.Unstructured
	if err := yaml.Unmarshal(content, &config); err != nil {
		return nil, err
	}
	if err := unstructured.SetNestedField(config.Object, kubeconfig, "clientConnection", "kubeconfig"); err != nil {
		return nil, err
	}
	return yaml.Marshal(config.Object)
}
