package machine

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"
)

// The devices of random machines.
const (
	GPU corev1.ResourceName = "nvidia.com/gpu"
	NIC corev1.ResourceName = "example.com/nic"
)

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// RandomSpec returns a machine whose kubelet refuses what it can't align.
func RandomSpec(random *rand.Rand) Spec {
	return Spec{
		Policy: oneOf(random, "single-numa-node", "restricted"), Scope: oneOf(random, "pod", "container"),
		Zones: oneOf(random, 2, 2, 4), CPUs: oneOf(random, 16, 24, 32), Memory: oneOf[int64](random, 32, 64) << 30,
		Devices:      map[corev1.ResourceName]int{GPU: oneOf(random, 2, 4), NIC: oneOf(random, 1, 2)},
		ReservedCPUs: oneOf(random, 1, 2), StaticMemory: random.IntN(2) == 0,
	}
}

// Capacity returns what the machine's Node has for pods.
func (s Spec) Capacity() corev1.ResourceList {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(s.Zones*s.CPUs-s.ReservedCPUs), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(s.Zones)*s.Memory-reservedMemory, resource.BinarySI),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	for name, count := range s.Devices {
		capacity[name] = *resource.NewQuantity(int64(s.Zones*count), resource.DecimalSI)
	}
	return capacity
}

// RandomPod returns a pod of one to three containers. A quarter have init containers, a quarter a
// sidecar, and a fifth aren't Guaranteed. Some need more than a zone.
func RandomPod(random *rand.Rand, name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
	burstable, count := random.IntN(5) == 0, 0
	container := func(cpus []string, gigabytes, gpus, nics []int64) corev1.Container {
		limits := corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse(oneOf(random, cpus...)),
			corev1.ResourceMemory: *resource.NewQuantity(oneOf(random, gigabytes...)<<30, resource.BinarySI),
		}
		for i, amount := range []int64{oneOf(random, gpus...), oneOf(random, nics...)} {
			if amount > 0 {
				limits[[]corev1.ResourceName{GPU, NIC}[i]] = *resource.NewQuantity(amount, resource.DecimalSI)
			}
		}
		requests := limits.DeepCopy()
		if count++; burstable {
			requests[corev1.ResourceCPU] = resource.MustParse("100m")
		}
		return corev1.Container{Name: fmt.Sprint("c", count), Image: "app", Resources: corev1.ResourceRequirements{Limits: limits, Requests: requests}}
	}
	small := func() corev1.Container {
		return container([]string{"500m", "1", "2", "3", "4"}, []int64{1, 2, 4}, []int64{0, 0, 0, 0, 1}, []int64{0})
	}

	for range oneOf(random, 0, 0, 0, 0, 0, 0, 1, 2) {
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, container([]string{"500m", "1", "2", "5", "8"}, []int64{1, 4, 12}, []int64{0, 0, 0, 1, 2}, []int64{0}))
	}
	if random.IntN(4) == 0 {
		sidecar := small()
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, sidecar)
		random.Shuffle(len(pod.Spec.InitContainers), func(i, j int) {
			pod.Spec.InitContainers[i], pod.Spec.InitContainers[j] = pod.Spec.InitContainers[j], pod.Spec.InitContainers[i]
		})
	}
	main := container([]string{"1500m", "1", "2", "3", "4", "6", "8", "12"}, []int64{2, 4, 8, 16, 24}, []int64{0, 0, 1, 1, 2, 3, 4}, []int64{0, 0, 0, 1})
	if random.IntN(16) == 0 {
		main = container([]string{"1500m", "20", "36"}, []int64{8, 40, 72}, []int64{0, 4, 6, 8}, []int64{0})
	}
	pod.Spec.Containers = []corev1.Container{main}
	for range oneOf(random, 0, 0, 0, 1, 2) {
		pod.Spec.Containers = append(pod.Spec.Containers, small())
	}
	pod.Status.QOSClass = qos.ComputePodQOS(pod)
	return pod
}
