//go:build node

// Package node installs USC's image and packaged chart on a real kubelet. `make test-node` runs it inside hack/isolate.
package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/process"
)

const (
	nodeName   = "real"
	nodeIP     = "192.0.2.1"
	pauseImage = "localhost/pause:1"
	// The tenant is the namespace of the test's workloads.
	tenant = "shop"
)

// run runs a program of the machine's.
func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output)
}

// startCluster returns a control plane with one real node, which has the image usc:VERSION.
func startCluster(t *testing.T, version string) *harness.Env {
	if os.Getppid() != 1 || strings.Count(run(t, "ip", "-oneline", "link", "show", "up"), "\n") != 1 {
		t.Fatal("A kubelet would rearrange this machine. Run `make test-node`, which isolates it.")
	}
	for _, program := range []string{"buildah", "runc", "nft"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("%v; docs/sandbox.md lists what this test needs", err)
		}
	}
	images := buildImages(t, version)
	for _, command := range []string{"link add node type bridge", "address add " + nodeIP + "/24 dev node", "link set node up", "route add default dev node"} {
		run(t, "ip", strings.Fields(command)...)
	}
	s, err := sandbox.Start(t.Context(), sandbox.Options{Dir: "node", RealNodeIP: nodeIP})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	e := harness.NewNamed(t, s, tenant)
	t.Cleanup(func() { keepPodLogs(t, e) })
	startNode(e, images)
	return e
}

func buildImages(t *testing.T, version string) (archives []string) {
	dir := t.TempDir()
	usc, pause := filepath.Join(dir, "usc.tar"), filepath.Join(dir, "pause.tar")
	t.Log("building the Dockerfile")
	run(t, "../../hack/image", version, runtime.GOARCH, usc)
	run(t, "cp", "../../bin/pause", dir)
	run(t, "buildah", "--storage-driver=vfs", "build", "--isolation=chroot", "--network=host", "--ignorefile=/dev/null",
		"--signature-policy=../../hack/image-policy.json", "--file=testdata/pause.Dockerfile", "--tag=docker-archive:"+pause+":"+pauseImage, dir)
	return []string{usc, pause}
}

func startNode(e *harness.Env, images []string) {
	testdata := filepath.Join(e.Root, "test/node/testdata")
	start := func(name string, args ...string) {
		_, err := e.Run(process.Spec{Name: name, Args: args, Dir: testdata, Env: []string{
			"PATH=" + e.Bin("") + ":" + os.Getenv("PATH"), "TMPDIR=" + os.TempDir(),
		}})
		e.Must(err)
	}
	start("containerd", "--config=containerd.toml")
	for _, archive := range images {
		e.Eventually("containerd has "+archive, func() error { return ctr(e, "images", "import", archive) })
	}
	start("kubelet", "--config=kubelet.yaml", "--kubeconfig="+e.Kubeconfig, "--hostname-override="+nodeName, "--node-ip="+nodeIP,
		"--node-labels=topology.kubernetes.io/region=shanghai,"+harness.OwnerLabel+"="+e.Namespace)
	// The size of the table of connections is machine-wide.
	start("kube-proxy", "--proxy-mode=nftables", "--kubeconfig="+e.Kubeconfig, "--hostname-override="+nodeName,
		"--conntrack-max-per-core=0", "--oom-score-adj=0")
	e.Eventually("the node is ready", func() error {
		_, err := e.TryKubectl("wait", "node/"+nodeName, "--for=condition=Ready", "--timeout=10s")
		return err
	})
}

func ctr(e *harness.Env, args ...string) error {
	_, err := e.Exec(e.T.Context(), "", "ctr", append([]string{"--namespace=k8s.io"}, args...)...)
	return err
}

// keepPodLogs saves what would go with the test's /var/log.
func keepPodLogs(t *testing.T, e *harness.Env) {
	if err := os.CopyFS(filepath.Join(e.Dir, "logs/pods"), os.DirFS("/var/log/pods")); err != nil {
		t.Logf("keeping the pods' logs: %v", err)
	}
}
