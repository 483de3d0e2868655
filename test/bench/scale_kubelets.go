package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
)

// fleetKubelets report bound pods as ready and remove deleted ones. Unlike the sandbox's, they keep and serve nothing.
type fleetKubelets struct {
	stop            context.CancelFunc
	events, started atomic.Int64
}

func (f *fleet) startKubelets() *fleetKubelets {
	k := &fleetKubelets{}
	ctx, stop := context.WithCancel(f.T.Context())
	k.stop = stop
	pods := f.Clientset.CoreV1().Pods
	var list *corev1.PodList
	f.await("the API server has caught up", func() (err error) {
		list, err = pods(f.Namespace).List(ctx, metav1.ListOptions{Limit: 1})
		return err
	})
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = v1alpha1.LabelContext
			return pods("").Watch(ctx, options)
		},
	})
	f.Must(err)

	var writes errgroup.Group
	writes.SetLimit(8)
	write := func(do func() error) {
		writes.Go(func() error {
			if err := do(); client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
				f.T.Logf("a kubelet's write failed: %v", err)
			}
			return nil
		})
	}
	go func() {
		running := sets.New[types.UID]()
		for event := range watcher.ResultChan() {
			k.events.Add(1)
			switch pod, ok := event.Object.(*corev1.Pod); {
			case !ok || event.Type == watch.Deleted || pod.Spec.NodeName == "":
			case pod.DeletionTimestamp != nil:
				write(func() error { return pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)) })
			case pod.Status.Phase == corev1.PodPending && !running.Has(pod.UID):
				patch, _ := json.Marshal(map[string]corev1.PodStatus{"status": runningStatus(pod, running.Insert(pod.UID).Len())}) // API types always encode.
				write(func() error {
					defer k.started.Add(1)
					_, err := pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: "kubelet"}, "status")
					return err
				})
			}
		}
	}()
	return k
}

func runningStatus(pod *corev1.Pod, number int) corev1.PodStatus {
	now, ip := metav1.Now(), fmt.Sprintf("198.18.%d.%d", 100+number/250, 1+number%250)
	status := corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &now, PodIP: ip, PodIPs: []corev1.PodIP{{IP: ip}}, HostIP: "192.0.2.1", HostIPs: []corev1.HostIP{{IP: "192.0.2.1"}}}
	for _, condition := range []corev1.PodConditionType{corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	statuses := func(containers []corev1.Container) (all []corev1.ContainerStatus) {
		for _, c := range containers {
			one := corev1.ContainerStatus{
				Name: c.Name, Ready: true, Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
				Image: c.Image, ImageID: withDigest(c.Image), ContainerID: fmt.Sprintf("containerd://%x", sha256.Sum256([]byte(pod.Name+c.Name))),
				AllocatedResources: c.Resources.Requests, Resources: &c.Resources,
			}
			for _, mount := range c.VolumeMounts {
				one.VolumeMounts = append(one.VolumeMounts, corev1.VolumeMountStatus{Name: mount.Name, MountPath: mount.MountPath})
			}
			all = append(all, one)
		}
		return all
	}
	status.InitContainerStatuses, status.ContainerStatuses = statuses(pod.Spec.InitContainers), statuses(pod.Spec.Containers)
	return status
}

func withDigest(image string) string {
	return fmt.Sprintf("%s@sha256:%x", image, sha256.Sum256([]byte(image)))
}

// fullNode is the i-th node of a cell, with what a cloud's kubelet reports: by default that is 50 images.
func fullNode(name string, i int) *corev1.Node {
	region, machine := []string{"east", "north", "east", "north", "east"}[i%5], []string{"c6.small", "c8.large"}[i%2]
	zone := fmt.Sprint(region, "-", i%3)
	node := harness.NewNode(name, harness.Region(region), harness.Zone(zone), harness.InstanceType(machine),
		harness.Capacity(corev1.ResourceEphemeralStorage, "200Gi"), harness.Capacity("hugepages-1Gi", "0"), harness.Capacity("hugepages-2Mi", "0"))
	maps.Copy(node.Labels, map[string]string{
		"env": "prod", corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64", "beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "amd64",
		corev1.LabelInstanceType: machine, corev1.LabelFailureDomainBetaRegion: region, corev1.LabelFailureDomainBetaZone: zone,
		"example.com/node-pool": "general", "example.com/capacity-type": "on-demand", "example.com/image": "linux-2027-01", "topology.csi.example.com/zone": zone,
	})
	node.Annotations = map[string]string{
		"node.alpha.kubernetes.io/ttl": "0", "volumes.kubernetes.io/controller-managed-attach-detach": "true",
		"csi.volume.kubernetes.io/nodeid": fmt.Sprintf(`{"csi.example.com":%q}`, name),
	}
	node.Spec.ProviderID = "example:///" + zone + "/" + name
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}, {Type: corev1.NodeHostName, Address: name}}
	node.Status.NodeInfo = corev1.NodeSystemInfo{
		MachineID: name, SystemUUID: name, BootID: name, KernelVersion: "6.12.0", OSImage: "Linux", OperatingSystem: "linux", Architecture: "amd64",
		ContainerRuntimeVersion: "containerd://2.1.0", KubeletVersion: "v1.37.2",
	}
	for _, kind := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeReady} {
		condition := corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionFalse, Reason: "KubeletHasNo" + string(kind), Message: "kubelet has no " + string(kind),
			LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
		}
		if kind == corev1.NodeReady {
			condition.Status, condition.Reason, condition.Message = corev1.ConditionTrue, "KubeletReady", "kubelet is posting ready status"
		}
		node.Status.Conditions = append(node.Status.Conditions, condition)
	}
	for n := range 50 {
		image := fmt.Sprintf("example.com/platform/image-%02d:v1", n)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{withDigest(image), image}, SizeBytes: 100 << 20})
	}
	return node
}
