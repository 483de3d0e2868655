package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
)

// usage is what a program has used since its start, by the kernel's count.
type usage struct{ cpu, peakMB float64 }

func (f *fleet) usage(program string) usage {
	process, err := procfs.NewProc(f.Component(program).Replicas()[0].PID())
	f.Must(err)
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	f.Must(errors.Join(statErr, statusErr))
	return usage{cpu: stat.CPUTime(), peakMB: float64(status.VmHWM) / 1e6}
}

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    userGroups: ["system:serviceaccounts:` + sandbox.Namespace + `"]
    verbs: [create, update, patch, delete, deletecollection]
`

// auditLog counts the writes that USC's programs have asked the API server for, refused ones too.
type auditLog struct {
	b      *B
	dir    string
	offset int64
	// Reviews of a caller's rights store nothing, and count as neither.
	writes, leaseWrites int
}

func newAuditLog(b *B) *auditLog {
	dir, err := os.MkdirTemp("", "usc-audit-")
	b.Must(err)
	b.Cleanup(func() { _ = os.RemoveAll(dir) })
	b.Must(os.WriteFile(filepath.Join(dir, "policy.yaml"), []byte(auditPolicy), 0o600))
	return &auditLog{b: b, dir: dir}
}

func (a *auditLog) flags() []string {
	return []string{"--audit-policy-file=" + filepath.Join(a.dir, "policy.yaml"), "--audit-log-path=" + filepath.Join(a.dir, "log"), "--audit-log-maxsize=10000"}
}

// count reads what is new, and returns the totals.
func (a *auditLog) count() (writes, leaseWrites int) {
	file, err := os.Open(filepath.Join(a.dir, "log"))
	a.b.Must(err)
	defer file.Close()
	_, err = file.Seek(a.offset, io.SeekStart)
	a.b.Must(err)
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return a.writes, a.leaseWrites
		}
		a.offset += int64(len(line))
		var event struct{ ObjectRef struct{ Resource string } }
		a.b.Must(json.Unmarshal(line, &event))
		switch event.ObjectRef.Resource {
		case "tokenreviews", "subjectaccessreviews":
		case "leases":
			a.leaseWrites++
		default:
			a.writes++
		}
	}
}

// awaitReconciled waits until each controller has been through every context, and none has work left.
func (f *fleet) awaitReconciled() {
	f.await("all is reconciled", func() error {
		page, err := harness.Fetch(f.T.Context(), "http://"+f.Component(sandbox.Controller).Addrs("metrics")[0]+"/metrics", "")
		sum := func(prefix string) (total int) {
			for line := range strings.Lines(page) {
				if strings.HasPrefix(line, prefix) {
					value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
					total += int(value)
				}
			}
			return total
		}
		for _, name := range []string{"placement", "routing", "release"} {
			if done := sum(fmt.Sprintf("controller_runtime_reconcile_total{controller=%q", name)); done < f.contexts {
				return errors.Join(err, fmt.Errorf("%s has done %d", name, done))
			}
		}
		return harness.Equal(sum("workqueue_depth{")+sum("controller_runtime_active_workers{"), 0)
	})
}

// awaitQuiet waits until no pod has changed and USC has written nothing, for longer than any of its waits.
func (f *fleet) awaitQuiet() {
	last, since := -1, time.Now()
	f.await("all is quiet", func() error {
		if writes, _ := f.audit.count(); writes+int(f.kubelets.events.Load()) != last {
			last, since = writes+int(f.kubelets.events.Load()), time.Now()
		}
		return harness.Equal(time.Since(since) > 3*time.Second, true)
	})
}
