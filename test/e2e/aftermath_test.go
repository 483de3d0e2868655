package e2e

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox"
	"github.com/usc-scheduler/usc/test/sandbox/process"
)

// resident matches the goroutines that last as long as their program, by their outermost function of
// USC's. There may be one of each.
var resident = regexp.MustCompile(`\.(Start|correctPods|runChecks|watchReports)(\.func\d+)?$`)

// checkAftermath looks at what the whole suite has left in USC's programs.
func checkAftermath() error {
	return harness.Run(context.Background(), "the check after all tests", func(r *harness.Runner) {
		e := harness.NewNamed(r, shared, "aftermath")
		logs, err := filepath.Glob(filepath.Join(shared.Dir, "logs", "usc-*.log"))
		e.Must(err)
		for _, log := range logs {
			e.Must(crashIn(log))
		}
		for _, name := range []string{sandbox.Controller, sandbox.Scheduler} {
			for _, replica := range shared.Component(name).Replicas() {
				e.Eventually("no goroutine of "+replica.Instance+" outlives what it worked on", func() error { return leaks(replica) })
			}
		}
	})
}

var crash = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: |.*Observed a panic)(.*\n){0,60}`)

func crashIn(log string) error {
	content, err := os.ReadFile(log)
	if found := crash.Find(content); found != nil {
		return fmt.Errorf("%s:\n%s", log, found)
	}
	return err
}

var pprofFlag = regexp.MustCompile(`--pprof-bind-address=(\S+)`)

func pprofURL(replica *process.Process) string {
	return "http://" + pprofFlag.FindStringSubmatch(strings.Join(replica.Args, " "))[1] + "/debug/pprof/"
}

func leaks(replica *process.Process) error {
	dump, err := harness.Fetch(context.Background(), pprofURL(replica)+"goroutine", "")
	if err != nil {
		return err
	}
	goroutines, err := profile.Parse(strings.NewReader(dump))
	if err != nil {
		return err
	}
	counts := map[string]int64{}
	for _, sample := range goroutines.Sample {
		counts[outermostOwn(sample)] += sample.Value[0]
	}
	maps.DeleteFunc(counts, func(function string, count int64) bool {
		return function == "" || count == 1 && resident.MatchString(function)
	})
	if len(counts) > 0 {
		return fmt.Errorf("these are running: %v", counts)
	}
	return nil
}

func outermostOwn(sample *profile.Sample) string {
	for _, location := range slices.Backward(sample.Location) {
		for _, line := range slices.Backward(location.Line) {
			if name, own := strings.CutPrefix(line.Function.Name, "github.com/usc-scheduler/usc/"); own {
				return name
			}
		}
	}
	return ""
}
