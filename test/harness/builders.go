package harness

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const (
	// Port is the gRPC port of Deployment and Service.
	Port = 8080
	// Container is the name of Deployment's container.
	Container = "app"
)

// NodeOption changes a node before it is created.
type NodeOption func(*corev1.Node)

// Region sets a node's well-known region label.
func Region(region string) NodeOption { return NodeLabel(corev1.LabelTopologyRegion, region) }

// Zone sets a node's well-known zone label.
func Zone(zone string) NodeOption { return NodeLabel(corev1.LabelTopologyZone, zone) }

// InstanceType sets a node's well-known instance type label.
func InstanceType(name string) NodeOption { return NodeLabel(corev1.LabelInstanceTypeStable, name) }

// NodeLabel sets any label of a node.
func NodeLabel(key, value string) NodeOption {
	return func(node *corev1.Node) { node.Labels[key] = value }
}

// Capacity sets a node's capacity of one resource.
func Capacity(name corev1.ResourceName, quantity string) NodeOption {
	return func(node *corev1.Node) { node.Status.Capacity[name] = resource.MustParse(quantity) }
}

// NewNode builds a node with 32 CPUs, 128 GiB and room for 110 pods.
func NewNode(name string, options ...NodeOption) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status: corev1.NodeStatus{Capacity: corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse("32"),
			corev1.ResourceMemory: resource.MustParse("128Gi"),
			corev1.ResourcePods:   resource.MustParse("110"),
		}},
	}
	for _, option := range options {
		option(node)
	}
	return node
}

// Node creates a node for this test's pods, named e.Name(suffix), and waits until it can take them.
func (e *Env) Node(suffix string, options ...NodeOption) *corev1.Node {
	e.T.Helper()
	node := NewNode(e.Name(suffix), append(slices.Clip(options), NodeLabel(OwnerLabel, e.Namespace))...)
	e.Create(node)
	e.Eventually("node "+node.Name+" is ready", func() error {
		current := &corev1.Node{}
		if err := e.TryGet(node.Name, current); err != nil {
			return err
		}
		node = current
		if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady }) {
			return fmt.Errorf("its taints are %v", node.Spec.Taints)
		}
		return nil
	})
	return node
}

// PodOption changes a pod template.
type PodOption func(*corev1.PodTemplateSpec)

// InContext opts pods in to a SchedulingContext.
func InContext(name string) PodOption { return PodLabel(v1alpha1.LabelContext, name) }

// Version sets the label biz-version, which calls report, and the image's tag.
func Version(version string) PodOption {
	return func(template *corev1.PodTemplateSpec) {
		PodLabel("biz-version", version)(template)
		template.Spec.Containers[0].Image = "example.com/app:" + version
	}
}

// PodLabel sets any label of the pods.
func PodLabel(key, value string) PodOption {
	return func(template *corev1.PodTemplateSpec) { metav1.SetMetaDataLabel(&template.ObjectMeta, key, value) }
}

// PodAnnotation sets any annotation of the pods, such as workload.ErrorRateAnnotation.
func PodAnnotation(key, value string) PodOption {
	return func(template *corev1.PodTemplateSpec) { metav1.SetMetaDataAnnotation(&template.ObjectMeta, key, value) }
}

// Requests sets the container's request and limit of one resource.
func Requests(name corev1.ResourceName, quantity string) PodOption {
	return func(template *corev1.PodTemplateSpec) {
		resources := &template.Spec.Containers[0].Resources
		if resources.Limits == nil {
			resources.Limits = corev1.ResourceList{}
		}
		resources.Requests[name], resources.Limits[name] = resource.MustParse(quantity), resource.MustParse(quantity)
	}
}

// Template builds a pod template with the label app=NAME, at Version("v1"), that requests 100m of CPU.
func Template(name string, options ...PodOption) corev1.PodTemplateSpec {
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name:      Container,
		Ports:     []corev1.ContainerPort{{Name: "grpc", ContainerPort: Port}},
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}},
	}}}}
	for _, option := range append([]PodOption{PodLabel("app", name), Version("v1")}, options...) {
		option(&template)
	}
	return template
}

// Pod builds a bare pod from Template.
func Pod(name string, options ...PodOption) *corev1.Pod {
	template := Template(name, options...)
	template.Name = name
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

// Deployment builds a Deployment of Template.
func Deployment(name string, replicas int32, options ...PodOption) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas,
			Selector: &metav1.LabelSelector{MatchLabels: labels.Set{"app": name}},
			Template: Template(name, options...),
		},
	}
}

// Service builds a gRPC Service on Port for the pods with the label app=NAME.
func Service(name string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Selector: labels.Set{"app": name}, Ports: []corev1.ServicePort{{Name: "grpc", Port: Port}}},
	}
}

// Deploy creates a Deployment and its Service, and waits until all pods are ready.
func (e *Env) Deploy(name string, replicas int32, options ...PodOption) *appsv1.Deployment {
	e.T.Helper()
	deployment := Deployment(name, replicas, options...)
	e.Create(Service(name), deployment)
	e.WaitRolledOut(name)
	return deployment
}

// SetTemplate changes a Deployment's pod template, as in SetTemplate("pay", Version("v2")).
func (e *Env) SetTemplate(name string, options ...PodOption) {
	e.T.Helper()
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}}
	e.Update(deployment, func() {
		for _, option := range options {
			option(&deployment.Spec.Template)
		}
	})
}

// Scale sets a Deployment's replicas.
func (e *Env) Scale(name string, replicas int32) {
	e.T.Helper()
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}}
	e.Update(deployment, func() { deployment.Spec.Replicas = &replicas })
}

// OnNodes limits the pods to nodes with a label.
func OnNodes(key, value string) PodOption {
	return func(template *corev1.PodTemplateSpec) { template.Spec.NodeSelector = map[string]string{key: value} }
}

// Workload builds one of several Deployments behind a Service. Its pods have the label workload=NAME.
func Workload(service, name string, replicas int32, options ...PodOption) *appsv1.Deployment {
	deployment := Deployment(service, replicas, append(options, PodLabel("workload", name))...)
	deployment.Name, deployment.Spec.Selector.MatchLabels = name, map[string]string{"app": service, "workload": name}
	return deployment
}

// AddWorkload creates a Workload, and waits until all its pods are ready.
func (e *Env) AddWorkload(service, name string, replicas int32, options ...PodOption) {
	e.T.Helper()
	e.Create(Workload(service, name, replicas, options...))
	e.WaitRolledOut(name)
}
