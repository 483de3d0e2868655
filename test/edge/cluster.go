package edge

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/process"
)

// Cluster is a second API server with a stock kube-scheduler, set up from config/edge. Its namespace
// has the name of the centre's. It has no kubelet and no controller manager, so pods are only bound.
type Cluster struct {
	*harness.Env
	// Flags make an agent serve this cluster.
	Flags []string
	// limitByHand is set before Kubernetes 1.36, which lacks mutating admission policies.
	limitByHand bool
}

// StartCluster runs a site's cluster until the test ends.
func StartCluster(centre *harness.Env) *Cluster {
	centre.T.Helper()
	dir, configFile := centre.Dir+"-site", filepath.Join(centre.Dir, "state", centre.Name("scheduler.yaml"))
	extender, err := process.FreeAddr()
	centre.Must(err)
	config, err := os.ReadFile(filepath.Join(centre.Root, "config/edge/scheduler.yaml"))
	centre.Must(err)
	local := strings.NewReplacer("127.0.0.1:8470", extender, "/etc/kubernetes/scheduler.conf", filepath.Join(dir, "kubeconfig"))
	centre.Must(os.WriteFile(configFile, []byte(local.Replace(string(config))), 0o600))

	s, err := sandbox.Start(centre.T.Context(), sandbox.Options{
		Dir: dir, Bare: true, NoUSC: true, Args: map[string][]string{sandbox.KubeScheduler: {"--config=" + configFile}},
	})
	centre.Must(err)
	centre.T.Cleanup(s.Close)
	c := &Cluster{Env: harness.NewNamed(centre.T, s, centre.Namespace)}
	c.Flags = append(KubeFlags(c.Env), "--listen="+extender)
	_, err = s.Kubectl(c.T.Context(), "apply", "-f", "config/edge/usc-slim.yaml")
	c.Must(err)
	c.applyPolicies()
	return c
}

// applyPolicies follows docs/edge.md for the cluster's version.
func (c *Cluster) applyPolicies() {
	c.T.Helper()
	server, err := c.Clientset.Discovery().ServerVersion()
	c.Must(err)
	file, err := os.ReadFile(filepath.Join(c.Root, "config/edge/admission.yaml"))
	c.Must(err)
	policies := string(file)
	if c.limitByHand = version.MustParse(server.GitVersion).LessThan(version.MajorMinor(1, 36)); c.limitByHand {
		policies, _, _ = strings.Cut(policies, "# The label is enough.")
	}
	c.Must(c.Sandbox.Apply(c.T.Context(), policies))
	c.Eventually("the admission policies are in force", func() error {
		pod := harness.Pod("probe", harness.InContext("probe"))
		if err := c.DryRun(pod); err != nil {
			return err
		}
		if _, added := pod.Spec.Containers[0].Resources.Limits[v1alpha1.LabelContext]; !added {
			return errors.New("a pod didn't get the resource")
		}
		if pod.Spec.NodeName = "any"; c.DryRun(pod) == nil {
			return errors.New("a pod could name its node")
		}
		return nil
	})
}

// withLimit does what a site's users must do on an older Kubernetes.
func (c *Cluster) withLimit(object client.Object) client.Object {
	if pod, ok := object.(*corev1.Pod); ok && c.limitByHand && pod.Labels[v1alpha1.LabelContext] != "" {
		resources := &pod.Spec.Containers[0].Resources
		if resources.Limits == nil {
			resources.Limits = corev1.ResourceList{}
		}
		resources.Limits[v1alpha1.LabelContext] = resource.MustParse("1")
	}
	return object
}

// TryCreate creates an object as a user of this site would.
func (c *Cluster) TryCreate(object client.Object) error {
	return c.Env.TryCreate(c.withLimit(object))
}

// Create is TryCreate, and fails the test on an error.
func (c *Cluster) Create(objects ...client.Object) {
	c.T.Helper()
	for _, object := range objects {
		c.Env.Create(c.withLimit(object))
	}
}

// DryRun admits a pod without storing it.
func (c *Cluster) DryRun(pod *corev1.Pod) error {
	pod.Namespace = c.Namespace
	return c.Client.Create(c.T.Context(), c.withLimit(pod), client.DryRunAll)
}

// KubeFlags let an agent read a cluster's nodes, with the rights of config/edge/rbac.yaml.
func KubeFlags(e *harness.Env) []string {
	e.T.Helper()
	_, err := e.Sandbox.Kubectl(e.T.Context(), "apply", "-f", "config/edge/rbac.yaml")
	e.Must(err)
	token, err := e.Clientset.CoreV1().ServiceAccounts("usc-slim").CreateToken(e.T.Context(), "usc-slim", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	e.Must(err)
	dir := filepath.Join(e.Dir, "state")
	e.Must(os.WriteFile(filepath.Join(dir, "token"), []byte(token.Status.Token), 0o600))
	e.Must(os.WriteFile(filepath.Join(dir, "ca.crt"), e.Config.CAData, 0o600))
	return []string{"--kube-api=" + e.Config.Host, "--kube-credentials=" + dir}
}

// AddNode creates a node for the test's pods.
func (c *Cluster) AddNode(name string, options ...harness.NodeOption) {
	c.T.Helper()
	node := harness.NewNode(name, append(options, harness.NodeLabel(harness.OwnerLabel, c.Namespace))...)
	node.Status.Allocatable = node.Status.Capacity
	c.Create(node)
}

// Bound waits until a pod is bound, and returns its node.
func (c *Cluster) Bound(name string) string {
	c.T.Helper()
	pod := &corev1.Pod{}
	c.Eventually("pod "+name+" is bound", func() error {
		if c.Get(name, pod); pod.Spec.NodeName == "" {
			return fmt.Errorf("its conditions are %v", pod.Status.Conditions)
		}
		return nil
	})
	return pod.Spec.NodeName
}

// Waits waits until the scheduler has refused a pod, with a message that contains why.
func (c *Cluster) Waits(name, why string) {
	c.T.Helper()
	c.Eventually("pod "+name+" waits because "+why, func() error {
		pod := &corev1.Pod{}
		if c.Get(name, pod); pod.Spec.NodeName != "" {
			c.T.Fatalf("pod %s was bound to %s, and should wait because %s", name, pod.Spec.NodeName, why)
		}
		if conditions := pod.Status.Conditions; len(conditions) == 0 || !strings.Contains(conditions[0].Message, why) {
			return fmt.Errorf("its conditions are %v", conditions)
		}
		return nil
	})
}
