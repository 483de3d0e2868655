package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/usc-scheduler/usc/test/sandbox/load"
	"github.com/usc-scheduler/usc/test/sandbox/network"
)

const (
	pidFile = "state/pid"
	// addressFile is written last, so it also says that the sandbox is ready.
	addressFile = "state/addresses.json"
)

var (
	// ErrRunning means that another sandbox has the directory.
	ErrRunning = errors.New("a sandbox is already running")
	// ErrNotRunning means that no sandbox in the directory is ready.
	ErrNotRunning = errors.New("no sandbox is running")
)

type addresses struct {
	XDS   string `json:"xds"`
	Proxy string `json:"proxy"`
}

// lock marks the directory as taken until the file is closed, or the process ends in any way.
func (c *Cluster) lock() (*os.File, error) {
	file, err := os.OpenFile(c.path("lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("%w in %s", ErrRunning, c.Dir)
	}
	return file, nil
}

func (c *Cluster) running() bool {
	lock, err := c.lock()
	if err == nil {
		_ = lock.Close()
	}
	return errors.Is(err, ErrRunning)
}

func (s *Sandbox) publish() error {
	content, err := json.Marshal(addresses{XDS: s.Mesh.XDS, Proxy: s.Proxy})
	if err != nil {
		return err
	}
	return os.WriteFile(s.path(addressFile), content, 0o600)
}

// Attach connects to the sandbox that another process runs in dir, which is as in Options.
func Attach(dir string) (*Cluster, error) {
	c, err := locate(dir)
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(c.path(addressFile))
	if errors.Is(err, fs.ErrNotExist) || !c.running() {
		return nil, fmt.Errorf("%w in %s; `make sandbox` starts one", ErrNotRunning, c.Dir)
	}
	var published addresses
	if err := errors.Join(err, json.Unmarshal(content, &published)); err != nil {
		return nil, fmt.Errorf("reading %s: %w", c.path(addressFile), err)
	}
	c.Proxy = published.Proxy
	c.Mesh = load.Mesh{XDS: published.XDS, Dial: network.Through(c.Proxy)}
	return c, c.connect()
}

// Stop ends the sandbox that another process runs in dir, and waits until it is gone.
func Stop(ctx context.Context, dir string) error {
	c, err := locate(dir)
	if err != nil {
		return err
	}
	// Only the lock proves that the process id is still the sandbox's.
	if !c.running() {
		return ErrNotRunning
	}
	content, err := os.ReadFile(c.path(pidFile))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(string(content))
	if err != nil {
		return err
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return !c.running(), nil })
}
