package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	istio "istio.io/client-go/pkg/apis/networking/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gateway "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/mesh/smi"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

// Cluster is an administrator's way into a sandbox.
type Cluster struct {
	// Root is the checkout, and Dir the sandbox's own directory.
	Root, Dir  string
	Kubeconfig string
	// Config has no rate limit.
	Config    *rest.Config
	Clientset kubernetes.Interface
	// Client knows the built-in kinds, USC's, and Istio's networking/v1beta1. It has no cache.
	Client client.WithWatch
	// Mesh makes load clients. Mesh.XDS is istiod's ADS address.
	Mesh load.Mesh
	// Proxy is the loopback address of the HTTP proxy into the cluster's network.
	Proxy string

	command func(ctx context.Context, path string, args ...string) *exec.Cmd
}

// locate finds the checkout around the running program or, failing that, around the working directory.
func locate(dir string) (*Cluster, error) {
	executable, _ := os.Executable()
	working, _ := os.Getwd()
	for _, root := range []string{executable, working} {
		for ; root != filepath.Dir(root); root = filepath.Dir(root) {
			if _, err := os.Stat(filepath.Join(root, "test", "sandbox")); err != nil {
				continue
			}
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(root, ".sandbox", dir)
			}
			return &Cluster{Root: root, Dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig"), command: exec.CommandContext}, nil
		}
	}
	return nil, errors.New("the sandbox runs only in a checkout of USC")
}

func (c *Cluster) connect() error {
	var err error
	if c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig); err != nil {
		return err
	}
	c.Config.QPS = -1
	protobuf := rest.CopyConfig(c.Config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	if c.Clientset, err = kubernetes.NewForConfig(protobuf); err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), istio.AddToScheme(scheme), gateway.Install(scheme), smi.AddToScheme(scheme)); err != nil {
		return err
	}
	c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme})
	return err
}

// Bin is the path of a program in bin/. The directory in KUBERNETES_BIN supplies another version's control plane.
func (c *Cluster) Bin(name string) string {
	if dir := os.Getenv("KUBERNETES_BIN"); dir != "" && (name == APIServer || name == ControllerManager || name == KubeScheduler) {
		return filepath.Join(dir, name)
	}
	return filepath.Join(c.Root, "bin", name)
}

// Command prepares a program from bin/ to run against the sandbox as its administrator, from the checkout's root.
func (c *Cluster) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := c.command(ctx, c.Bin(program), args...)
	cmd.Dir = c.Root
	// A home of its own keeps the user's settings out, and caches of dead clusters out of the user's home.
	cmd.Env = []string{
		"KUBECONFIG=" + c.Kubeconfig, "HOME=" + c.path("state"),
		"PATH=" + c.Bin("") + string(os.PathListSeparator) + os.Getenv("PATH"),
	}
	return cmd
}

// Exec runs Command with stdin, and returns its standard output. An error includes its standard error.
func (c *Cluster) Exec(ctx context.Context, stdin, program string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := c.Command(ctx, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.String(), nil
}

// Kubectl runs the real kubectl.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	return c.Exec(ctx, "", "kubectl", args...)
}

// Helm runs the real helm.
func (c *Cluster) Helm(ctx context.Context, args ...string) (string, error) {
	return c.Exec(ctx, "", "helm", args...)
}

// Apply runs `kubectl apply` on YAML text.
func (c *Cluster) Apply(ctx context.Context, manifests string, args ...string) error {
	_, err := c.Exec(ctx, manifests, "kubectl", append([]string{"apply", "-f", "-"}, args...)...)
	return err
}
