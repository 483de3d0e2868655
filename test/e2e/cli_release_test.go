package e2e

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/usc-scheduler/usc/internal/tracing"
	"github.com/usc-scheduler/usc/test/harness"
	"github.com/usc-scheduler/usc/test/sandbox/load"
)

const untilLive = "status pay --wait --timeout=2m"

func TestCLISteersReleasesAndWaitsForTheOneJustApplied(t *testing.T) {
	s := startReleased(parallel(t), 2, "steps: [{weight: 50, approval: true}, {weight: 50, approval: true}]")
	p := plugin{s.Env}
	p.run("abort pay").gives(1, "has had no release")

	first := s.ship("v2")
	wait := p.start("", untilLive)
	s.waitParked(first, 1)
	p.run("status pay").gives(0, "v1 → v2", "▶  step 1", "v2 candidate", "waits for approval of step 1")
	p.comesToSay("status", "waits for approval of step 1")
	p.run("resume pay").gives(1, "nobody has paused it")
	p.run("approve pay --step=2").gives(1, "it is at step 1, not 2")
	p.run("abort pay --dry-run=server").gives(0, "server dry run")
	p.run("pause deployment/pay").gives(0, "paused")
	p.comesToSay("explain pay", "is paused").paste("kubectl usc resume")
	p.comesToSay("explain pay", "waits for approval of step 1").paste("kubectl usc approve")
	s.waitParked(first, 2)
	p.run("approve grayrelease/"+first+" --step=1").gives(0, "unchanged")
	p.run("abort pay").gives(0, "aborted")
	wait().gives(2, "RolledBack")
	s.Eventually("only v1 answers", func() error { return s.onlyAnswers("v1") })
	p.run("promote pay").gives(1, "it has ended as RolledBack")
	p.comesToSay("status", "The release of v2 was rolled back")

	// Until the controller acts, all that is stored is the last release's rollback.
	second := s.started(func() {
		p.run("retry pay").gives(0, "retried")
		wait = p.start("", untilLive)
	})
	s.waitParked(second, 1)
	p.run("undo grayrelease/"+first).gives(1, "is newer")
	p.run("promote pay").gives(0, "promoted")
	wait().gives(0, "runs what was applied")
	s.expectOnly("v2")
	p.run("abort pay").gives(1, "it has ended as Promoted")
	history := p.run("history pay").gives(0, "Promoted", "RolledBack").stdout
	s.expect(strings.Index(history, second) < strings.Index(history, first), "the newest isn't first:\n%s", history)
	p.run("history grayrelease/"+first).gives(0, "✓  step 1", "✗  step 2")

	p.run("undo pay").gives(0, "undone")
	p.run(untilLive).gives(0)
	s.expect(len(s.podsOf("v2")) == 0, "v2 still has pods")
}

func TestCLIWaitFailsOnARefusalAndNotOnceTheContextAllowsIt(t *testing.T) {
	s := &released{Env: parallel(t)}
	p := plugin{s.Env}
	s.Node("a")
	s.setContext("constraints: [{key: biz-version, operator: Equal, value: v1}], traffic: {}, release: {" + oneApproval + "}")
	s.deploy(1)

	s.SetTemplate("pay", harness.Version("v2"))
	p.run(untilLive).gives(2, `biz-version is "v2"`)
	found := p.comesToSay("explain", "The release of v2 is refused", `"v2" of Deployment/pay`)
	s.expect(strings.Count(found.stdout, "✗ error") == 1, "one cause has several findings:\n%s", found.stdout)
	p.run("status").gives(0, "The release of v2 is refused")
	found.paste("kubectl patch")
	p.run("status pay --wait --timeout=1s").gives(3)
	p.comesToSay("explain", "waits for approval")
}

func TestCLIExplainsAndSteersAReleaseSideBySide(t *testing.T) {
	s := &released{Env: parallel(t)}
	p := plugin{s.Env}
	s.Node("a")
	s.setContext("traffic: {}")
	s.Create(harness.Service("pay"), paySide("blue", "v1"))
	s.WaitRolledOut("blue")
	s.Apply(sideBySideRelease("first", "candidate: {version: v2}, steps: [{weight: 50, approval: true}, {weight: 50, approval: true}]"))
	s.waitReason("first", 1, "Scaling")
	s.Create(paySide("green", "v2"))
	p.run("status deployment/green --wait --timeout=2m").gives(0)

	wait := p.start("", "status grayrelease/first --wait --timeout=2m")
	p.comesToSay("explain", "The release of v2 waits for approval of step 1").paste("kubectl usc approve")
	p.comesToSay("explain pay", "waits for approval of step 2")
	p.run("route pay").gives(0, "50%", "v2", "candidate")
	p.run("undo pay").gives(1)
	p.run("abort pay").gives(0, "aborted")
	wait().gives(2, "RolledBack")
	p.comesToSay("explain", "was rolled back", "Remove the candidate's pods")
	p.comesToSay("route pay -o json", `"permille": 1000`)
}

func TestCLIInitGivesAContextAndEditsThatWork(t *testing.T) {
	s := &released{Env: parallel(t)}
	p := plugin{s.Env}
	s.Node("a")
	s.Deploy("pay", 1)
	s.AddWorkload("pay", "pay-batch", 1)
	s.run = s.Load("pay", load.Spec{Rate: 20})
	p.run("status deployment/pay").gives(1, "kubectl usc init pay")

	start := p.run("init pay").gives(0, "service: pay", "kubectl patch deployment pay-batch")
	s.Apply(start.stdout)
	start.paste("kubectl patch")
	start.paste("kubectl usc status")
	p.run("init pay").gives(1, "has joined")
	s.waitAnswers(s.waitReason(s.ship("v2"), 1, "Observing").Spec.Candidate.Version)
	s.finish()
}

// follow starts a command that doesn't end, and returns the wait for its next line with a text.
func (p plugin) follow(args ...string) func(text string) string {
	p.T.Helper()
	command := p.Command(p.T.Context(), "kubectl", append(append([]string{"usc"}, args...), "-n", p.Namespace)...)
	output, err := command.StdoutPipe()
	p.Must(err)
	p.Must(command.Start())
	p.T.Cleanup(func() {
		_ = command.Process.Signal(os.Interrupt)
		_ = command.Wait()
	})
	_ = output.(*os.File).SetReadDeadline(time.Now().Add(harness.Timeout))
	lines := bufio.NewScanner(output)
	return func(text string) string {
		p.T.Helper()
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return lines.Text()
			}
		}
		p.T.Fatalf("%v never printed %q: %v", args, text, lines.Err())
		return ""
	}
}

func TestCLIWatchesAScaleOutAndShowsItsTrace(t *testing.T) {
	p := plugin{parallel(t)}
	p.Node("a")
	p.Apply(releaseContext("pay", "traffic: {}"))
	p.Deploy("pay", 1, harness.InContext("pay"))
	watch := p.follow("status", "pay", "--watch")
	watch("1 pod, 1 ready")
	p.Scale("pay", 2)
	watch("2 pods, 2 ready")

	pod := p.Pods("app=pay")[0]
	id := tracing.Of(&pod).ID()
	p.comesToSay("trace pay", id)
	p.comesToSay("trace "+id, "placement", "Pod/"+pod.Name, "█")
	p.comesToSay("trace pod/"+pod.Name+" -o json", id)
	p.run("trace " + strings.Repeat("0", 31) + "1").gives(1)

	response, err := http.Get(p.follow("dashboard", "pay")("http://127.0.0.1:"))
	p.Must(err)
	defer response.Body.Close()
	if page, _ := io.ReadAll(response.Body); !strings.Contains(string(page), "<html") {
		t.Errorf("the dashboard answered %s: %s", response.Status, page)
	}
}
