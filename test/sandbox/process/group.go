// Package process runs and restarts the sandbox's programs, and sees to it that none outlives the sandbox.
package process

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
)

// Group is a Unix process group that ends when the current process does, even by SIGKILL.
type Group struct {
	logDir   string
	reaper   *exec.Cmd
	lifeline io.Closer
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup

	mu        sync.Mutex
	processes []*Process
}

// NewGroup starts an empty group, whose programs log to logDir.
func NewGroup(logDir string) (*Group, error) {
	// The reaper leads the group and waits on a pipe, which the kernel closes however its writer dies.
	reaper := exec.Command("/bin/sh", "-c", "trap '' HUP INT TERM; read -r _; kill -s KILL 0")
	reaper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := reaper.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := reaper.Start(); err != nil {
		return nil, fmt.Errorf("starting the reaper: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	return &Group{logDir: logDir, reaper: reaper, lifeline: lifeline, ctx: ctx, cancel: cancel}, nil
}

// ID is the process group's id.
func (g *Group) ID() int { return g.reaper.Process.Pid }

// Command is exec.CommandContext for a member of the group.
func (g *Group) Command(ctx context.Context, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.ID()}
	return cmd
}

// Run starts a program and restarts it whenever it exits.
func (g *Group) Run(spec Spec) (*Process, error) {
	p := &Process{Spec: spec, group: g}
	if err := p.Start(); err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.processes = append(g.processes, p)
	return p, nil
}

// Forget drops a stopped process from Named.
func (g *Group) Forget(p *Process) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.processes = slices.DeleteFunc(g.processes, func(other *Process) bool { return other == p })
}

// Named returns the processes of one program, oldest first.
func (g *Group) Named(name string) []*Process {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(g.processes), func(p *Process) bool { return p.Name != name })
}

// LogPath is the file to which all processes of a program append their output.
func (g *Group) LogPath(name string) string { return filepath.Join(g.logDir, name+".log") }

// Close kills every member and waits for the supervised ones to be gone.
func (g *Group) Close() {
	g.cancel()
	g.running.Wait()
	_ = g.lifeline.Close()
	_ = g.reaper.Wait() // It ends by its own SIGKILL.
}
