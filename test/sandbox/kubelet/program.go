package kubelet

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/usc-scheduler/usc/test/sandbox/network"
	"github.com/usc-scheduler/usc/test/sandbox/process"
)

const (
	programRecheck = 200 * time.Millisecond
	tokenLifetime  = 365 * 24 * time.Hour
)

// Host is what the pods on HostNode are run with.
type Host struct {
	// BinDir holds the programs, under the base name of each container's command.
	BinDir string
	// Dir gets a directory for each pod, which stands for its file system.
	Dir        string
	ConfigMaps corelisters.ConfigMapLister
	Secrets    corelisters.SecretLister
	// WriteKubeconfig writes a kubeconfig for a token.
	WriteKubeconfig func(path, namespace, token string) error
	// Run starts a process, and Forget is told when it has stopped for good.
	Run    func(process.Spec) (*process.Process, error)
	Forget func(*process.Process)
}

// program is the runtime of a pod on HostNode: its first container as a local process.
type program struct {
	host    Host
	client  kubernetes.Interface
	started atomic.Pointer[startedProgram]
	// The last answer of the readiness probe, and the process and time that it is from.
	ready     bool
	probedPID int
	probedAt  time.Time
}

type startedProgram struct {
	*process.Process
	ports portMap
}

func (p *program) sync(ctx context.Context, pod *corev1.Pod, ip string) state {
	root := podRoot(filepath.Join(p.host.Dir, pod.Name))
	err := p.host.projectVolumes(pod, root)
	if p.started.Load() == nil && err == nil {
		err = p.start(ctx, pod, ip, root)
	}
	var result state
	switch started := p.started.Load(); {
	case started == nil:
		result = misconfigured(err)
	case started.PID() == 0:
		result = crashLooping(int32(started.Restarts()))
	default:
		result = state{restarts: int32(started.Restarts()), ready: p.isReady(ctx, pod, started)}
	}
	result.recheckIn = programRecheck
	return result
}

func (p *program) start(ctx context.Context, pod *corev1.Pod, ip string, root podRoot) error {
	container := &pod.Spec.Containers[0]
	if len(container.Command) == 0 {
		return errors.New("the container has no command, by which the sandbox would find its program")
	}
	if err := p.writeCredentials(ctx, pod, root); err != nil {
		return err
	}
	env, err := p.host.environment(pod, ip)
	if err != nil {
		return err
	}
	ports, err := newPortMap(container)
	if err != nil {
		return err
	}
	spec := process.Spec{
		Name: path.Base(container.Command[0]), Instance: pod.Name, Dir: string(root), Addrs: ports.byName(container),
		Env: []string{"KUBECONFIG=" + root.kubeconfig(), "TMPDIR=" + root.local("/tmp")},
	}
	spec.Path = filepath.Join(p.host.BinDir, spec.Name)
	for name, value := range env {
		spec.Env = append(spec.Env, name+"="+root.rewritePaths(container, value))
	}
	if spec.Args, err = localArgs(container, env, root, ports); err != nil {
		return err
	}
	running, err := p.host.Run(spec)
	if err == nil {
		p.started.Store(&startedProgram{Process: running, ports: ports})
	}
	return err
}

func (p *program) writeCredentials(ctx context.Context, pod *corev1.Pod, root podRoot) error {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(tokenLifetime.Seconds())),
	}}
	account := cmp.Or(pod.Spec.ServiceAccountName, "default")
	token, err := p.client.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("getting a token of ServiceAccount %s: %w", account, err)
	}
	if err := os.MkdirAll(root.local("/tmp"), 0o700); err != nil {
		return err
	}
	return p.host.WriteKubeconfig(root.kubeconfig(), pod.Namespace, token.Status.Token)
}

// Like a kubelet's, it doesn't verify certificates. Its patience is for machines under load.
var probeClient = &http.Client{
	Timeout:   10 * time.Second,
	Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, IdleConnTimeout: time.Minute},
}

func (p *program) isReady(ctx context.Context, pod *corev1.Pod, started *startedProgram) bool {
	probe := pod.Spec.Containers[0].ReadinessProbe
	if probe == nil || probe.HTTPGet == nil {
		return true
	}
	pid := started.PID()
	if p.ready && pid == p.probedPID && time.Since(p.probedAt) < time.Duration(probe.PeriodSeconds)*time.Second {
		return true
	}
	p.ready, p.probedPID, p.probedAt = false, pid, time.Now()
	get := probe.HTTPGet
	url := strings.ToLower(string(get.Scheme)) + "://" + started.ports[network.TargetPort(pod, get.Port)] + get.Path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	if response, err := probeClient.Do(request); err == nil {
		p.ready = response.StatusCode < http.StatusBadRequest
		_ = response.Body.Close()
	}
	return p.ready
}

// Dial connects to the loopback address that stands for a container port.
func (p *program) Dial(ctx context.Context, port int) (net.Conn, error) {
	started := p.started.Load()
	if started == nil || started.ports[port] == "" {
		return nil, syscall.ECONNREFUSED
	}
	return new(net.Dialer).DialContext(ctx, "tcp", started.ports[port])
}

func (*program) drain(pod *corev1.Pod) time.Duration { return preStopSleep(pod) }

func (p *program) stop(grace time.Duration) {
	if started := p.started.Load(); started != nil {
		started.Stop(grace)
		p.host.Forget(started.Process)
	}
}
