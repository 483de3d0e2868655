package process

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// Restarts back off as a kubelet's do, on a shorter scale.
const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 4 * time.Second
)

// Spec describes a long-running program.
type Spec struct {
	// Name is shared by the replicas of a program, and names their log.
	Name string
	// Instance tells replicas apart. For the chart's programs it is the pod's name.
	Instance string
	Path     string
	Args     []string
	// Env is the whole environment.
	Env []string
	Dir string
	// Addrs holds the loopback address of each listener, by the name of its port.
	Addrs map[string]string
}

// Process is a program that is kept running between Start and Stop.
type Process struct {
	Spec
	group *Group

	mu     sync.Mutex
	run    *run // The latest; nil before the first.
	starts int
	// unsupervise is nil while the process is stopped.
	unsupervise context.CancelFunc
}

// run is one life of a process.
type run struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs the program, unless it is already being kept running.
func (p *Process) Start() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unsupervise != nil {
		return nil
	}
	if err := p.spawn(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(p.group.ctx)
	p.unsupervise = cancel
	go p.supervise(ctx, p.run)
	return nil
}

// Stop sends SIGTERM, and SIGKILL after grace. It returns once the process is gone, which it stays until Start.
func (p *Process) Stop(grace time.Duration) {
	p.mu.Lock()
	if p.unsupervise != nil {
		p.unsupervise()
		p.unsupervise = nil
	}
	current := p.run
	p.mu.Unlock()

	if grace > 0 {
		_ = current.cmd.Process.Signal(syscall.SIGTERM)
		select {
		case <-current.exited:
		case <-time.After(grace):
		}
	}
	current.kill()
}

// Kill crashes the process with SIGKILL and returns once it is gone. It restarts by itself.
func (p *Process) Kill() { p.current().kill() }

// Signal sends a signal, such as SIGSTOP.
func (p *Process) Signal(signal os.Signal) error { return p.current().cmd.Process.Signal(signal) }

// PID is the process id, or 0 while the process is down.
func (p *Process) PID() int {
	current := p.current()
	select {
	case <-current.exited:
		return 0
	default:
		return current.cmd.Process.Pid
	}
}

// Restarts counts the starts after the first.
func (p *Process) Restarts() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.starts - 1
}

func (p *Process) current() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.run
}

func (r *run) kill() {
	_ = r.cmd.Process.Kill() // It may have exited already.
	<-r.exited
}

// spawn needs p.mu.
func (p *Process) spawn() error {
	log, err := os.OpenFile(p.group.LogPath(p.Name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	cmd := p.group.Command(p.group.ctx, p.Path, p.Args...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = p.Env, p.Dir, log, log
	if err := cmd.Start(); err != nil {
		_ = log.Close()
		return fmt.Errorf("starting %s: %w", p.Name, err)
	}
	started := &run{cmd: cmd, exited: make(chan struct{})}
	p.run = started
	p.starts++
	p.group.running.Go(func() {
		_ = cmd.Wait()
		fmt.Fprintf(log, "sandbox: %s (pid %d) ended: %s\n", p.Name, cmd.Process.Pid, cmd.ProcessState)
		_ = log.Close()
		close(started.exited)
	})
	return nil
}

func (p *Process) supervise(ctx context.Context, current *run) {
	backoff := firstBackoff
	for {
		began := time.Now()
		<-current.exited
		if time.Since(began) > maxBackoff {
			backoff = firstBackoff
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff):
		}
		backoff = min(2*backoff, maxBackoff)

		p.mu.Lock()
		if ctx.Err() == nil && p.spawn() == nil { // A failed start is tried again, like a crash.
			current = p.run
		}
		p.mu.Unlock()
	}
}
